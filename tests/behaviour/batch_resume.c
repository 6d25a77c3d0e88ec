/* sbx batch --resume, and the files that a batch keeps from its commands. */
#include "behaviour/batch.h"

SANDBOX_SUITE(batch_resume);

#define THREE_JOBS                                                                                 \
    "{`id`: 1, `command`: `echo 1 >>ran`}\n"                                                       \
    "{`id`: `1`, `command`: `echo 2 >>ran; exit 1`}\n"                                             \
    "{`id`: `c`, `command`: `echo 3 >>ran`}\n"

static const char *logged(const char *name)
{
    return column(reports_in(read_file("log")), name);
}

Test(batch_resume, a_killed_batch_loses_nothing_and_repeats_no_finished_job)
{
    write_jobs("jobs", "{`id`: 0, `command`: `test -e again || exec sleep 600`}\n" THREE_JOBS);
    /* These reports were still waiting for the first job's. */
    prints("sbx batch -j2 --keep-order --resume log jobs &" UNTIL(
               "[ \"$(grep -c . log)\" = 3 ]") "kill -KILL $!; wait; touch again",
           "");
    struct result result = sh("sbx batch --resume log jobs");
    cr_assert_eq(result.status, 0, "%s", result.err);
    assert_contains(result.err, "4 jobs: 1 ok, 3 skipped");
    same(column(reports_in(result.out), "id"), "0");
    same(logged("id"), "1 1 c 0");
    holds("ran", "1\n2\n3\n");
}

Test(batch_resume, cancelled_and_failed_jobs_run_again)
{
    write_jobs("log", "\xef\xbb\xbf{`id`: 1, `verdict`: `cancelled`}\r\n\r\n"
                      "{`id`: `1`, `verdict`: `timeout`}\n{`id`: `c`, `verdict`: `error`}");
    same(column(batch("--resume log", THREE_JOBS, 0), "id"), "1 c");
    same(column(batch("--resume log", THREE_JOBS, 0), "id"), "");
    holds("ran", "1\n3\n");
}

Test(batch_resume, a_torn_last_report_is_replaced_wherever_it_broke_off)
{
    batch("--resume whole", THREE_JOBS, 0);
    static const int lengths[] = {1, 5, 11, 60};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        succeeds(fmt("rm ran; head -n2 whole >log; tail -n1 whole | head -c%d >>log", lengths[i]));
        batch("--resume log", THREE_JOBS, 0);
        same(logged("verdict"), "ok exit ok");
        holds("ran", "3\n");
    }
}

Test(batch_resume, reports_that_go_to_the_same_file_are_written_once)
{
    batch("--resume log >>log", THREE_JOBS, 0);
    same(logged("id"), "1 1 c");
    refused("sbx batch --resume log --report log jobs", "leave --report out");
    same(logged("id"), "1 1 c");
}

Test(batch_resume, a_file_of_something_else_is_refused_and_kept)
{
    write_jobs("jobs", THREE_JOBS);
    write_file("notes", "my notes");
    refused("sbx batch --resume notes jobs", "notes:1: this is not a report");
    holds("notes", "my notes");
    refused("head -n1 jobs | tr -d '\\n' >one; sbx batch --resume one jobs", "not a report");
    succeeds("test -s one -a ! -e ran");
}

Test(batch_resume, a_job_that_could_not_be_told_from_another_is_refused)
{
    json_t *reports = batch("--resume log --keep-order",
                            "{`id`: 1, `command`: `true`}\n{`command`: `touch ran`}\n"
                            "{`id`: 1, `command`: `touch ran`}\n",
                            125);
    assert_contains(field(reports, "1.message"), "line 2: --resume knows a job by its id");
    assert_contains(field(reports, "2.message"), "line 3: line 1 has the same id");
    succeeds("test ! -e ran");
}

Test(batch_resume, two_batches_cannot_share_the_file)
{
    write_jobs("jobs", "{`id`: 1, `command`: `touch ready; exec sleep 60`}\n");
    refused("sbx batch --resume log jobs &" UNTIL_READY
            "sbx batch --resume log jobs || status=$?; kill $!; wait; exit $status",
            "another batch is using log");
}

Test(batch_resume, no_command_can_alter_the_jobs_or_the_reports)
{
    const char *command = "`command`: `for f in jobs log out other; do touch other;"
                          " (echo >>$f || mv $f gone || rm -f $f) && echo $f; done`";
    batch("--resume log >out",
          fmt("{`id`: 1, %s}\n{`id`: 2, %s, `protect`: [], `write`: [`jobs`, `log`, `out`]}\n",
              command, command),
          0);
    same(logged("stdout"), "other\n other\n");
    succeeds("cmp log out");
    json_t *reports = batch("--resume log", "{`id`: 3, `command`: `true`, `stdout`: `log`}", 125);
    assert_contains(field(reports, "0.message"), "log is the file of --resume");
    same(logged("id"), "1 2 3");
}

Test(batch_resume, a_back_end_that_cannot_protect_them_runs_nothing)
{
    if (sh("sbx -p ci --backend landlock -- true").status != 0)
        skip("this kernel has no Landlock");
    write_jobs("../jobs", "{`id`: 1, `command`: `echo ran >>ran`}\n");
    struct result result = sh("sbx batch -p ci --backend landlock --resume log ../jobs");
    cr_assert_eq(result.status, 125);
    assert_contains(result.out, "cannot enforce protect (the file of --resume)");
    prints("sbx batch -p ci --backend landlock --resume ../log ../jobs >/dev/null && cat ran",
           "ran\n");
}
