/* sbx batch: interactive jobs. TEST_REPEAT=N runs each pair N times. */
#include "behaviour/batch.h"
#include "support/submissions.h"

SANDBOX_SUITE(batch_interactor);

/* `expected` is the command's verdict, the interactor's, and first_to_exit unless that is left out.
 */
static json_t *interact(const char *options, const char *command, const char *interactor,
                        const char *expected)
{
    const char *lines = "";
    for (int i = 0; i < submissions_repeats(); i++)
        lines = fmt("%s{`command`: `%s`, `interactor`: {`command`: `%s`}}\n", lines, command,
                    interactor);
    json_t *reports = batch(fmt("-j2 -p judge %s", options), lines, 0);
    cr_assert_eq(json_array_size(reports), (size_t)submissions_repeats());
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        const char *got = fmt("%s %s %s", field(report, "verdict"),
                              field(report, "interactor.verdict"), field(report, "first_to_exit"));
        cr_assert(text_starts(got, expected), "expected %s: %s", expected, field(report, ""));
    }
    return json_array_get(reports, 0);
}

Test(batch_interactor, the_two_sides_talk_from_sandboxes_of_their_own)
{
    json_t *report = interact("--capture", "touch mine; read n; echo $((n * 2))",
                              "echo 21; read n; cat; [ $n = 42 -a ! -e mine ]", "ok ok command");
    same(field(report, "stdout"), "42\n");
    same(field(report, "interactor.stdout"), "21\n");
}

Test(batch_interactor, a_wrong_answer_followed_by_a_hang_is_stopped)
{
    json_t *report =
        interact("", "echo 1; exec sleep 600", "read n; exit 1", "signal exit interactor");
    same(field(report, "message"), "stopped, since the interactor failed");
    interact("", "echo 1; cat; exit 3", "read n; exit 1", "signal exit interactor");
}

Test(batch_interactor, a_crash_after_the_last_answer_is_reported)
{
    same(field(interact("", "echo 1; kill -SEGV $$", "read n", "signal ok"), "signal"), "11");
    interact("", "kill -SEGV $$", "read n", "signal exit command");
}

Test(batch_interactor, when_both_sides_wait_the_command_times_out_first)
{
    interact(fmt("--timeout %dms", (int)(300 * slowdown())), "read n", "read n",
             "timeout exit command");
}

Test(batch_interactor, a_side_that_exits_early_gives_the_other_end_of_file_and_no_sigpipe)
{
    interact("", "cat; head -c 1M /dev/zero", "true", "ok ok interactor");
    interact("", "true", "cat; head -c 1M /dev/zero", "ok ok command");
    interact("--output-size 1M", "cat; yes", "true", "output_size ok interactor");
}

/* More than one pipe holds, so that the writer's supervisor still has some when the writer exits.
 */
#define WRITE_100K "head -c 102400 /dev/zero; "

Test(batch_interactor, an_interactor_that_fails_with_unread_output_stops_the_command)
{
    interact("--timeout 5s", "exec sleep 600", WRITE_100K "exit 1", "signal exit interactor");
}

Test(batch_interactor, unread_output_neither_changes_a_verdict_nor_is_lost)
{
    /* The reader starts after the writer's timeout, and after the second that a copy always gets.
     */
    const char *reader =
        fmt("{`timeout`: `60s`, `command`: `sleep %.1f; [ $(wc -c) = 102400 ]`", 1.5 * slowdown());
    const char *writer =
        fmt("{`timeout`: `%dms`, `command`: `" WRITE_100K, (int)(1000 * slowdown()));
    json_t *reports = batch("-j3 -p judge",
                            fmt("%skill -SEGV $$`, `id`: 1, `interactor`: %s}}\n"
                                "%strue`, `id`: 2, `interactor`: %s}}\n"
                                "%s, `id`: 3, `interactor`: %strue`}}\n",
                                writer, reader, writer, reader, reader, writer),
                            0);
    cr_assert_eq(json_array_size(reports), 3);
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        same(field(report, "verdict"), text_equal(field(report, "id"), "1") ? "signal" : "ok");
        same(field(report, "interactor.verdict"), "ok");
        same(field(report, "first_to_exit"),
             text_equal(field(report, "id"), "3") ? "interactor" : "command");
    }
}

Test(batch_interactor, two_sides_that_exit_with_unread_output_are_both_ok)
{
    interact("--timeout 5s", WRITE_100K "true", WRITE_100K "true", "ok ok");
}

Test(batch_interactor, an_interactor_that_cannot_start_is_an_error_of_the_job)
{
    json_t *reports =
        batch("-j1",
              "{`command`: `cat`, `interactor`: {`command`: [`no-such-program`]}}\n"
              "{`command`: `cat`, `interactor`: {`command`: [`/etc/passwd`]}}\n"
              "{`command`: `cat`, `interactor`: {`command`: `true`, `stderr`: `no/file`}}\n"
              "{`command`: [`no-such-program`], `interactor`: {`command`: `cat`}}\n",
              125);
    same(column(reports, "verdict"), "error error error not_found");
    same(column(reports, "interactor.verdict"), "not_found not_executable error ok");
    assert_contains(field(reports, "0.message"),
                    "line 1: interactor: command: no-such-program: not found");
    assert_contains(field(reports, "1.message"),
                    "line 2: interactor: command: /etc/passwd: Permission denied");
    assert_contains(field(reports, "2.message"), "line 3: interactor: ");
    assert_contains(field(reports, "2.message"), "no/file");
}

Test(batch_interactor, the_two_sides_cannot_keep_the_same_name)
{
    json_t *reports = batch("-j1 -p judge",
                            "{`id`: 1, `command`: `>a`, `keep`: `a`,"
                            " `interactor`: {`command`: `true`, `keep`: `./a`}}\n"
                            "{`id`: 2, `command`: `>a`, `keep`: `a`,"
                            " `interactor`: {`command`: `>b`, `keep`: `b`}}\n"
                            "{`command`: `cat a b`, `files`: {`a`: {`from`: 2, `path`: `a`},"
                            " `b`: {`from`: 2, `path`: `b`}}}\n",
                            125);
    same(column(reports, "verdict"), "error ok ok");
    assert_contains(field(reports, "0.message"), "interactor: keep: the command keeps a too");
}

Test(batch_interactor, a_malformed_interactor_fails_its_job_alone)
{
    static const char *const cases[] = {
        "`true`",
        "{}",
        "{`command`: `true`, `memroy`: 1}",
        "{`command`: `true`, `input`: ``}",
        "{`command`: `true`, `read`: `missing`}",
        "{`command`: `true`, `stderr`: `missing/file`}",
        "{`command`: `true`, `files`: {`../x`: ``}}",
        "{`command`: `true`, `interactor`: {`command`: `true`}}",
        "{`command`: `true`}, `input`: ``",
    };
    const char *lines = "";
    for (size_t i = 0; i < COUNT(cases); i++)
        lines = fmt("%s{`command`: `cat`, `interactor`: %s}\n", lines, cases[i]);
    json_t *reports =
        batch("", fmt("%s{`command`: `cat`, `interactor`: {`command`: `true`}}", lines), 125);
    for (size_t i = 0; i < COUNT(cases); i++) {
        same(field(json_array_get(reports, i), "verdict"), "error");
        assert_contains(field(json_array_get(reports, i), "message"),
                        fmt("line %zu: interactor", i + 1));
    }
    same(field(json_array_get(reports, COUNT(cases)), "verdict"), "ok");
}

Test(batch_interactor, a_failed_interactor_fails_the_group_also_on_resuming)
{
    const char *lines =
        "{`id`: 1, `group`: `g`, `command`: `true`, `interactor`: {`command`: `read n`}}\n"
        "{`id`: 2, `group`: `g`, `command`: `true`}\n";
    same(column(batch("--resume log", lines, 0), "verdict"), "ok skipped");
    same(column(batch("--resume log", fmt("%s{`id`: 3, `after`: 1, `command`: `true`}", lines), 0),
                "verdict"),
         "skipped");
}

Test(batch_interactor, a_signal_cancels_both_sides)
{
    write_jobs("jobs", "{`command`: `echo; exec sleep 600`,"
                       " `interactor`: {`command`: `read n; >ready; exec sleep 600`}}\n");
    json_t *reports =
        reports_in(succeeds("sbx batch jobs &" UNTIL_READY "kill $!; wait $! || [ $? = 125 ]"));
    same(field(reports, "0.verdict"), "cancelled");
    same(field(reports, "0.interactor.verdict"), "cancelled");
}
