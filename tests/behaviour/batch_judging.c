/* sbx batch: how files, dependencies and --resume work together with limits and signals. */
#include "behaviour/batch.h"

SANDBOX_SUITE(batch_judging);

Test(batch_judging, files_and_keep_leave_the_heap_options_in_place)
{
    succeeds("printf '#!/bin/sh\\necho \"$1\"\\n' >node; chmod +x node");
    json_t *reports = batch("-p judge --heap node",
                            "{`command`: [`./node`]}\n"
                            "{`command`: [`./node`], `keep`: `a`}\n"
                            "{`command`: [`./node`], `files`: {`node`: {`text`: `#!/bin/sh\\necho "
                            "$1`, `executable`: true}}}\n",
                            0);
    assert_contains(field(reports, "0.stdout"), "--max-old-space-size=");
    same(field(reports, "1.stdout"), field(reports, "0.stdout"));
    same(field(reports, "2.stdout"), field(reports, "0.stdout"));
}

/* With so low a limit, the first sample is due before the command's execve. */
Test(batch_judging, a_workers_own_memory_is_not_charged_to_a_job)
{
    need_program("jq");
    prints("for i in {1..50}; do echo '{\"command\": [\"true\"]}'; done |"
           "sbx batch -p judge -m 1M | jq -r .verdict | sort -u",
           "ok\n");
}

#define WITH_DATA "`files`: {`data`: {`from`: 1, `path`: `data`}}"

Test(batch_judging, placed_files_count_towards_neither_memory_nor_tmp_size)
{
    json_t *reports =
        batch("-p judge",
              "{`id`: 1, `command`: `head -c 40M /dev/zero >data`, `keep`: `data`}\n"
              "{`command`: `cat data >/dev/null`, `memory`: `32M`, " WITH_DATA "}\n"
              "{`command`: `cat data >copy`, `memory`: `32M`, " WITH_DATA "}\n"
              "{`command`: [`dd`, `if=/dev/zero`, `of=out`, `bs=1M`], " WITH_DATA "}\n"
              "{`command`: `head -c 2M data >out`, `tmp_size`: `1M`, " WITH_DATA "}\n",
              0);
    same(column(reports, "verdict"), "ok ok memory file_size exit");
    assert_contains(field(reports, "4.stderr"), "No space left");
}

Test(batch_judging, placed_files_leave_all_of_tmp_size_under_bubblewrap)
{
    need_program("bwrap");
    json_t *reports =
        batch("-p judge --backend bwrap --waive drop_root",
              "{`id`: 1, `command`: `head -c 4M /dev/zero >data`, `keep`: `data`}\n"
              "{`command`: `head -c 512K data >out`, `tmp_size`: `1M`, " WITH_DATA "}\n",
              0);
    same(column(reports, "verdict"), "ok ok");
}

Test(batch_judging, a_stop_writes_the_reports_behind_a_job_that_never_started)
{
    write_jobs("jobs", "{`id`: 1, `command`: `exec sleep 600`}\n"
                       "{`id`: 2, `after`: 1, `command`: `true`}\n"
                       "{`id`: 3, `command`: `true`}\n");
    json_t *reports = reports_in(succeeds("sbx batch -j2 --keep-order --resume log jobs &" UNTIL(
        "[ -s log ]") "kill $!; wait $! || [ $? = 125 ]"));
    same(column(reports, "id"), "1 3");
    same(column(reports, "verdict"), "cancelled ok");
}

Test(batch_judging, a_job_that_will_not_run_needs_no_slot)
{
    write_jobs("jobs", "{`command`: `exec sleep 600`}\n{`command`: `exec sleep 600`}\n"
                       "{`id`: 3, `after`: 9, `command`: `true`}\n"
                       "{`id`: 4, `after`: 3, `command`: `true`}\n");
    succeeds("sbx batch -j2 jobs >out &" UNTIL("grep -q skipped_for out") "kill $!; wait");
    same(column(reports_in(succeeds("head -n2 out")), "verdict"), "error skipped");
}

Test(batch_judging, a_failure_in_a_group_skips_only_later_lines)
{
    write_jobs("log", "{`id`: 2, `verdict`: `exit`}\n");
    write_jobs("jobs", "{`id`: 1, `group`: `g`, `command`: `true`}\n"
                       "{`id`: 2, `group`: `g`, `command`: `false`}\n"
                       "{`id`: 3, `group`: `g`, `command`: `true`}\n");
    struct result result = sh("sbx batch --resume log jobs");
    same(column(reports_in(result.out), "verdict"), "ok skipped");
    assert_contains(result.err, "3 jobs: 1 ok, 1 with verdict skipped, 1 skipped");
}

#define COMPILE_AND_RUN                                                                            \
    "{`id`: 1, `group`: `g`, `command`: `cp source a`, `keep`: `a`}\n"                             \
    "{`id`: 2, `command`: `cat a`, `files`: {`a`: {`from`: 1, `path`: `a`}}}\n"

Test(batch_judging, a_repeated_job_that_fails_is_tried_again)
{
    write_jobs("log", "{`id`: 1, `verdict`: `ok`}\n");
    same(column(batch("--resume log", COMPILE_AND_RUN, 125), "verdict"), "exit skipped");
    write_file("source", "text");
    same(column(batch("--resume log", COMPILE_AND_RUN, 0), "verdict"), "ok ok");
}

Test(batch_judging, a_repeated_job_is_cancelled_with_its_group)
{
    write_jobs("log", "{`id`: 1, `verdict`: `ok`}\n");
    same(column(batch("--resume log", COMPILE_AND_RUN "{`cancel_group`: `g`}\n", 125), "verdict"),
         "cancelled skipped");
}

Test(batch_judging, common_mistakes_get_a_hint)
{
    json_t *reports = batch("",
                            "{`id`: 1, `command`: `touch A.class`, `keep`: `*.class`}\n"
                            "{`after`: `1`, `command`: `true`}\n"
                            "{`files`: {`a`: {`from`: 1}}, `command`: `true`}\n"
                            "{`cmd`: `true`}\n",
                            125);
    assert_contains(field(reports, "0.warnings.0"), "takes no patterns");
    assert_contains(field(reports, "1.message"), "a string and a number");
    assert_contains(field(reports, "2.message"), "\"path\" is missing");
    assert_contains(field(reports, "3.message"), "did you mean \"command\"");
}

Test(batch_judging, the_example_judge_fails_if_the_interactor_cannot_start)
{
    need_program("jq");
    need_program("gcc");
    struct result result =
        sh("mkdir problem; touch problem/a.in problem/interactor; echo 'int main(void) {}' >a.c;"
           "\"$SOURCE/tests/examples/judge.sh\" a.c problem");
    cr_assert_neq(result.status, 0);
    same(result.out, "");
    assert_contains(result.err, "interactor");
}
