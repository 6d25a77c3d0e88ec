/* sbx batch: after, group and cancel lines, and ids and lines at their limits. */
#include "behaviour/batch.h"

SANDBOX_SUITE(batch_dependencies);

Test(batch_dependencies, a_job_waits_for_its_after_while_later_jobs_run)
{
    json_t *reports = batch("-j2",
                            "{`id`: 1, `command`: `until [ -e go ]; do sleep 0.01; done; >made`}\n"
                            "{`id`: 2, `after`: 1, `command`: `test -e made`}\n"
                            "{`id`: 3, `command`: `touch go`}\n"
                            "{`id`: 4, `after`: [2, 3], `command`: `test -e made`}\n",
                            0);
    same(column(reports, "verdict"), "ok ok ok ok");
    same(field(reports, "3.id"), "4");
}

Test(batch_dependencies, a_failure_skips_its_dependents_and_the_rest_of_its_group)
{
    json_t *reports = batch("",
                            "{`id`: 1, `group`: `g`, `command`: `true`}\n"
                            "{`id`: 2, `group`: `g`, `command`: `false`}\n"
                            "{`id`: 3, `group`: `g`, `command`: `touch ran`}\n"
                            "{`id`: 4, `after`: [1, 3], `command`: `touch ran`}\n"
                            "{`id`: 2, `group`: `h`, `after`: 1, `command`: `true`}\n"
                            "{`after`: 2, `command`: `test ! -e ran`}\n",
                            0);
    same(column(reports, "verdict"), "ok exit skipped skipped ok ok");
    same(field(reports, "3.skipped_for"), "exit");
    assert_contains(field(reports, "2.message"), "group \"g\"");
    assert_contains(field(reports, "3.message"), "job 3");
}

Test(batch_dependencies, a_bad_after_group_or_cancel_fails_alone)
{
    json_t *reports = batch("-j2 --keep-order",
                            "{`id`: 1, `after`: 1, `command`: `touch ran`}\n"
                            "{`id`: 2, `after`: [`later`], `command`: `touch ran`}\n"
                            "{`after`: {}, `command`: `touch ran`}\n"
                            "{`group`: [], `command`: `touch ran`}\n"
                            "{`cancel`: 1, `command`: `touch ran`}\n"
                            "{`after`: 2, `command`: `touch ran`}\n"
                            "{`id`: `later`, `command`: `true`}\n",
                            125);
    same(column(reports, "verdict"), "error error error error error skipped ok");
    assert_contains(field(reports, "1.message"), "line 2: after: no earlier line has the id");
    assert_contains(field(reports, "3.message"), "line 4: group: ");
    assert_contains(field(reports, "4.message"), "line 5: cancel must be");
    succeeds("test ! -e ran");
}

Test(batch_dependencies, a_cancel_line_is_read_while_every_slot_is_busy)
{
    const char *script =
        "coproc sbx batch\n"
        "send() { echo \"${1//\\`/\\\"}\" >&${COPROC[1]}; }\n"
        "receive() { read -r report <&${COPROC[0]}; echo \"$report\"; }\n"
        "send '{`id`: 1, `group`: `g`, `command`: `>ready; exec sleep 600`}'" UNTIL_READY
        "send '{`id`: 2, `command`: `touch ran`}'\n"
        "send '{`id`: 3, `group`: `g`, `command`: `touch ran`}'\n"
        "send '{`cancel`: 2}'; receive\n"
        "send '{`cancel_group`: `g`}'; receive; receive\n"
        "send '{`id`: 4, `group`: `g`, `command`: `touch ran`}'; receive\n"
        "send '{`cancel`: 1}'\n"
        "send '{`id`: 5, `command`: `test ! -e ran`}'; receive\n"
        "exec {COPROC[1]}>&-; wait $! || [ $? = 125 ]";
    json_t *reports = reports_in(succeeds(script));
    same(column(reports, "id"), "2 3 1 4 5");
    same(column(reports, "verdict"), "cancelled cancelled cancelled skipped ok");
    same(field(reports, "2.message"), "cancelled by a line of the batch");
}

Test(batch_dependencies, keep_order_starts_the_next_job_though_held_reports_fill_the_queue)
{
    write_jobs("jobs", "{`id`: 1, `command`: `until [ -e go ]; do sleep 0.01; done`}\n"
                       "{`id`: 2, `after`: 1, `command`: `true`}\n"
                       "{`id`: 3, `command`: `head -c 3M /dev/zero`}\n"
                       "{`id`: 4, `after`: 2, `command`: `true`}\n");
    prints("touch log; sbx batch -j2 --keep-order --resume log jobs >out &" UNTIL(
               "[ -s log ]") "touch go; wait $!; cut -c8 out",
           "1\n2\n3\n4\n");
}

Test(batch_dependencies, more_jobs_than_the_queue_holds_wait_and_are_skipped_in_order)
{
    prints("{ echo '{\"id\": 0, \"command\": \"false\"}'\n"
           "  seq 6000 | sed 's/.*/{\"id\": &, \"group\": \"g\", \"after\": 0}/'; } |\n"
           "sbx batch -j2 --keep-order >out; grep -c skipped_for out; sort -cnk2 out",
           "6000\n");
}

Test(batch_dependencies, resume_repeats_only_what_was_skipped_for_an_error)
{
    const char *lines = "{`id`: 1, `command`: `cat`, `stdin`: `input`}\n"
                        "{`id`: 2, `after`: 1, `command`: `true`}\n"
                        "{`id`: 3, `group`: `g`, `command`: `false`}\n"
                        "{`id`: 4, `group`: `g`, `command`: `true`}\n"
                        "{`id`: 5, `command`: `true`}\n";
    same(column(batch("--resume log", lines, 125), "verdict"), "error skipped exit skipped ok");
    write_file("input", "");
    json_t *reports = batch("--resume log",
                            fmt("%s{`id`: 6, `group`: `g`, `command`: `true`}\n"
                                "{`id`: 7, `after`: 5, `command`: `true`}\n",
                                lines),
                            0);
    same(column(reports, "id"), "1 2 6 7");
    same(column(reports, "verdict"), "ok ok skipped ok");
}

Test(batch_dependencies, a_numeric_id_is_repeated_exactly)
{
    const char *lines = "{`id`: 1700000000.123456, `command`: `true`}\n"
                        "{`command`: `true`, `ID` : 1700000000.123457 }\n"
                        "{`id`: 1.50, `after`: 1700000000.123456, `command`: `true`}\n";
    batch("--resume log", lines, 0);
    prints("cut -d, -f1 log",
           "{\"id\": 1700000000.123456\n{\"id\": 1700000000.123457\n{\"id\": 1.50\n");
    same(column(batch("--resume log", lines, 0), "id"), "");
}

Test(batch_dependencies, a_line_of_millions_of_values_is_refused_without_being_parsed)
{
    succeeds("for item in '{}' 1; do printf '{\"command\": ['\n"
             "  head -c 3000000 /dev/zero | sed \"s/./$item,/g\"; echo '1]}'; done >jobs\n"
             "echo '{\"command\": \"true\"}' >>jobs");
#ifdef __SANITIZE_ADDRESS__
    const char *limit = "";
#else
    const char *limit = "ulimit -v 150000;";
#endif
    json_t *reports = reports_in(succeeds(fmt("%s sbx batch jobs || [ $? = 125 ]", limit)));
    same(column(reports, "verdict"), "error error ok");
    assert_contains(field(reports, "0.message"), "more than 10000 objects");
    assert_contains(field(reports, "1.message"), "more than 250000 values");
}

Test(batch_dependencies, a_json_array_and_cr_line_endings_are_named)
{
    assert_contains(
        field(batch("", "[{`command`: `true`}, {`command`: `true`}]", 125), "0.message"),
        "JSON array");
    assert_contains(field(batch("", "[\n {`command`: `true`},\n", 125), "0.message"), "JSON array");
    assert_contains(
        field(batch("", "{`command`: `true`}\r{`command`: `true`}\r", 125), "0.message"),
        "end lines with LF");
    same(column(batch("", "{`command`: `true`}\r\n{`command`: `true`}\r\n", 0), "verdict"),
         "ok ok");
}
