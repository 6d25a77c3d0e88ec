/* What language runtimes need from `judge` and the strict filter. `make check-languages` runs the
 * real toolchains. */
#include "support/sandbox.h"

SANDBOX_SUITE(runtimes);

#define LANDLOCK "sbx -p ci --backend landlock"
#define STRICT_LANDLOCK LANDLOCK " --seccomp strict"

Test(runtimes, a_program_changes_its_own_settings_as_it_does_outside)
{
    bring_program("own_settings");
    const char *outside = succeeds("./own_settings");
    assert_contains(outside, "pthread_setschedparam ok\n");
    prints("sbx -p judge -- ./own_settings", outside);
    prints("cp own_settings \"$(sbx isolate --init)/box\"\n"
           "sbx isolate -s -p --run -- ./own_settings",
           outside);
    assert_contains(succeeds("sbx -p judge --deny-syscall sched_setscheduler -- ./own_settings"),
                    "pthread_setschedparam EPERM\n");
}

Test(runtimes, strict_refuses_scheduling_that_would_delay_other_runs)
{
    bring_program("own_settings");
    prints("sbx -- ./own_settings raise",
           "policy EINVAL\npolicy EINVAL\npolicy EINVAL\nnegative ESRCH\ngroup ESRCH\n");
    prints("sbx -p judge -- ./own_settings raise",
           "policy EPERM\npolicy EPERM\npolicy EPERM\nnegative EACCES\ngroup EPERM\n");
}

Test(runtimes, a_submission_cannot_reschedule_its_init)
{
    bring_program("own_settings");
    prints("sbx -p judge -- ./own_settings 1", "sched_setscheduler EPERM\nsched_setparam EPERM\n"
                                               "sched_setaffinity EPERM\nsetpriority EPERM\n");
    assert_lacks(succeeds("sbx -p judge --read own_settings -c 'exec ./own_settings $$'"), "EPERM");
}

Test(runtimes, without_a_pid_namespace_strict_reschedules_only_the_caller)
{
    need_landlock();
    bring_program("own_settings");
    prints(STRICT_LANDLOCK " -- ./own_settings", succeeds("./own_settings"));
    /* The other process is in a sandbox too, so that it has the same user and capabilities. */
    prints("set -e\n" LANDLOCK " -c 'echo $$ >pid; touch ready; exec sleep 100' &" UNTIL_READY
           "trap 'kill $!' EXIT; pid=$(cat pid)\n"
           "state() { cut -d' ' -f19,41 /proc/$pid/stat; taskset -p $pid; }\n"
           "before=$(state)\n" STRICT_LANDLOCK " -- ./own_settings $pid >/dev/null\n"
           "test \"$(state)\" = \"$before\"\n" LANDLOCK " -- ./own_settings $pid >/dev/null\n"
           "cut -d' ' -f19,41 /proc/$pid/stat",
           "19 3\n");
}

Test(runtimes, a_pinned_program_may_set_its_affinity_and_stays_pinned)
{
    prints("sbx -p judge --cpuset $(taskset -cp $$ | sed 's/.*[ ,-]//') -- taskset ffffffff nproc",
           "1\n");
}

Test(runtimes, a_program_built_with_the_address_sanitizer_passes)
{
    write_file("a.c", "#include <stdio.h>\nint main(void) { return puts(\"42\") < 0; }\n");
    if (sh("cc -fsanitize=address a.c && ./a.out >/dev/null 2>&1").status != 0)
        skip("AddressSanitizer does not work on this machine");
    prints("sbx -p judge -- ./a.out 2>&1", "42\n");
    assert_contains(sh("sbx -p judge --env LSAN_OPTIONS=detect_leaks=1 -- ./a.out 2>&1").out,
                    "LeakSanitizer has encountered a fatal error");
}

Test(runtimes, the_judges_presets_keep_dotnet_within_the_file_size)
{
    prints("for p in judge compile untrusted; do\n"
           "sbx -p $p -- printenv DOTNET_EnableWriteXorExecute; done",
           "0\n0\n0\n");
    exits("sbx -- printenv DOTNET_EnableWriteXorExecute", 1, "");
}

Test(runtimes, node_starts_with_only_the_systems_files_on_landlock)
{
    need_landlock();
    need_program("node");
    prints(LANDLOCK " --root system -- node -p 6*7", "42\n");
}
