/* The table of submissions, under the watchdog and under a cgroup. TEST_REPEAT=N runs it N times,
 * and TEST_BUSY=1 keeps every core busy meanwhile. */
#include "support/submissions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

SUITE(verdicts);
SUITE(slow_verdicts);

static bool judged_rightly(const struct submission *submission, const char *accounting)
{
    /* gVisor copies 2 MiB at a time after a fork, so 63 copies of Python really hold more. */
    struct submission sized = *submission;
    if (getenv("SBX_BACKEND") && !strcmp(submission->name, "python/fork"))
        sized.memory_mib *= 4;
    json_t *report = report_of(fmt("--accounting %s --stdout \"$T/out\" --stderr \"$T/err\" %s",
                                   accounting, submission_arguments(&sized)));
    const char *fault = "another mechanism enforced the memory limit";
    if (!strcmp(field(report, "enforced.memory"), accounting))
        fault = submission_fault(submission, report, succeeds("head -c 1000 \"$T/out\""));
    cr_expect(!fault, "%s: %s\n%s\n%s", submission->name, fault, field(report, ""),
              sh("head -c 500 \"$T/err\"; tail -c 1000 \"$T/out\"").out);
    return !fault;
}

static void run_table(enum language language, const char *accounting)
{
    need_namespaces();
    if (!strcmp(accounting, "cgroup"))
        need_cgroup();
    const struct submission *table = submissions_prepare(language);
    submissions_load_machine();
    int runs = 0;
    int right = 0;
    for (int round = 1; round <= submissions_repeats(); round++) {
        for (const struct submission *row = table; row->name; row++, runs++)
            right += judged_rightly(row, accounting);
        if (getenv("TEST_REPEAT"))
            fprintf(stderr, "%s, round %d: %d of %d\n", criterion_current_test->name, round, right,
                    runs);
    }
    cr_assert(runs > 0 && right == runs, "%d of %d verdicts are right", right, runs);
}

Test(verdicts, c_is_judged_rightly_by_the_watchdog)
{
    run_table(LANGUAGE_C, "watchdog");
}

Test(verdicts, c_is_judged_rightly_by_a_cgroup)
{
    run_table(LANGUAGE_C, "cgroup");
}

Test(verdicts, cpp_is_judged_rightly_by_the_watchdog)
{
    run_table(LANGUAGE_CPP, "watchdog");
}

Test(verdicts, cpp_is_judged_rightly_by_a_cgroup)
{
    run_table(LANGUAGE_CPP, "cgroup");
}

Test(verdicts, python_is_judged_rightly_by_the_watchdog)
{
    run_table(LANGUAGE_PYTHON, "watchdog");
}

Test(verdicts, python_is_judged_rightly_by_a_cgroup)
{
    run_table(LANGUAGE_PYTHON, "cgroup");
}

Test(verdicts, java_is_judged_rightly_by_the_watchdog)
{
    run_table(LANGUAGE_JAVA, "watchdog");
}

Test(verdicts, java_is_judged_rightly_by_a_cgroup)
{
    run_table(LANGUAGE_JAVA, "cgroup");
}

Test(verdicts, node_is_judged_rightly_by_the_watchdog)
{
    run_table(LANGUAGE_NODE, "watchdog");
}

Test(verdicts, node_is_judged_rightly_by_a_cgroup)
{
    run_table(LANGUAGE_NODE, "cgroup");
}

static void run_table_on_gvisor(enum language language)
{
    need_program("runsc");
    cr_assert(!setenv("SBX_BACKEND", "gvisor", 1));
    cr_assert_str_eq(field(report_of("-- true"), "backend"), "gvisor");
    run_table(language, "watchdog");
}

Test(slow_verdicts, c_is_judged_rightly_on_gvisor)
{
    run_table_on_gvisor(LANGUAGE_C);
}

Test(slow_verdicts, python_is_judged_rightly_on_gvisor)
{
    run_table_on_gvisor(LANGUAGE_PYTHON);
}
