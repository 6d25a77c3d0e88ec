/* sbx reaps every process that it starts, so none is left to a parent that may never reap it. */
#include "support/sandbox.h"

SANDBOX_SUITE(reaping);

/* Spins until the kernel has charged the shell 20 clock ticks of CPU time, which is 200 ms. */
#define SPIN "while read -ra s </proc/self/stat; ((s[13] + s[14] < 20)); do :; done"

static json_t *under_subreaper(const char *command)
{
    json_t *result = parse_json(succeeds(fmt("$PROGRAMS/subreaper %s | tail -n 1", command)));
    cr_assert_eq(number(result, "orphans"), 0, "%s left a process", command);
    return result;
}

static void leaves_nothing_and_counts_the_command(const char *sbx)
{
    json_t *spun = under_subreaper(fmt("%s -- bash -c '" SPIN "'", sbx));
    cr_assert_eq(number(spun, "status"), 0);
    cr_assert_geq(number(spun, "cpu_ms"), 200);
    cr_assert_eq(number(under_subreaper(fmt("%s -c 'sleep 60 & exit 3'", sbx)), "status"), 3);
    cr_assert_eq(number(under_subreaper(fmt("%s -t 50ms -- sleep 60", sbx)), "status"), 124);
    cr_assert_eq(number(under_subreaper(fmt("%s -- no-such-program", sbx)), "status"), 127);
}

Test(reaping, the_test_sees_an_orphan)
{
    assert_contains(succeeds("$PROGRAMS/subreaper sh -c 'sleep 0.1 & :'"), "\"orphans\": 1,");
}

Test(reaping, a_native_run_leaves_no_process_and_its_time_reaches_the_caller)
{
    leaves_nothing_and_counts_the_command("sbx");
    leaves_nothing_and_counts_the_command("sbx --allow-host example.test");
}

Test(reaping, a_bwrap_run_leaves_no_process_and_its_time_reaches_the_caller)
{
    need_program("bwrap");
    leaves_nothing_and_counts_the_command("sbx --backend bwrap --waive drop_root");
}

Test(reaping, a_landlock_run_leaves_no_process_and_its_time_reaches_the_caller)
{
    need_landlock();
    leaves_nothing_and_counts_the_command("sbx -p ci --backend landlock");
}

Test(reaping, a_batch_leaves_no_process_and_its_time_reaches_the_caller)
{
    write_file("../jobs", "{\"command\": [\"bash\", \"-c\", \"" SPIN "\"]}\n"
                          "{\"command\": [\"true\"]}\n{\"command\": [\"true\"]}\n");
    cr_assert_geq(number(under_subreaper("sbx batch -j 2 ../jobs"), "cpu_ms"), 200);
}

Test(reaping, the_other_verbs_leave_no_process)
{
    succeeds("sbx isolate --init");
    cr_assert_eq(number(under_subreaper("sbx isolate --run -- /bin/true"), "status"), 0);
    cr_assert_eq(number(under_subreaper("sbx --overlay . --changes -- touch new"), "status"), 0);
    under_subreaper("sbx doctor");
}
