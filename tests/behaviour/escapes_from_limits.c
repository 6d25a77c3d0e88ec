/* Ways round a limit or a boundary that a command must not have. */
#include "session.h"

SESSION_SUITE(escapes_from_limits);

Test(escapes_from_limits, a_command_in_a_session_cannot_set_the_limits_of_its_init)
{
    const char *profiles[] = {"default", "strict", "none"};
    for (size_t i = 0; i < sizeof profiles / sizeof *profiles; i++) {
        open_session(fmt("--seccomp %s", profiles[i]));
        exits(EXEC "-c 'prlimit --pid $PPID --nofile=0:0'", 1, "Operation not permitted");
        prints(EXEC "-c 'ulimit -n 60 && prlimit --nofile=50:50 sh -c \"ulimit -n\"'", "50\n");
        succeeds(EXEC "-c 'prlimit --pid $PPID --nofile' && sbx session close s");
    }
}

Test(escapes_from_limits, a_leftover_process_changes_neither_the_verdict_nor_the_peak)
{
    /* It is busy when the command exits, and allocates only afterwards. */
    const char *command = "-c '(touch ready; while kill -0 $$; do :; done; "
                          "exec ./load private 200 nap 5000) 2>/dev/null & "
                          "until [ -e ready ]; do :; done; rm ready'";
    bring_program("load");
    for (int limited = 0; limited < 2; limited++) {
        json_t *report = report_of(fmt("%s %s", limited ? "-m 64M" : "", command));
        cr_assert_str_eq(field(report, "verdict"), "ok");
        cr_assert_lt(number(report, "peak_memory_bytes"), 64 << 20);
    }
    cr_assert_str_eq(field(report_of("-m 64M -- ./load private 200 nap 5000"), "verdict"),
                     "memory");
}

Test(escapes_from_limits, a_leftover_process_is_killed_at_the_deadline)
{
    const char *command = "-c 'while :; do :; done & (sleep 0.7; touch late) & exit 0'";
    succeeds(fmt("sbx -t 0.3s %s && [ ! -e late ]", command));
}

Test(escapes_from_limits, the_strict_profile_reserves_no_space_past_the_end_of_a_file)
{
    succeeds("touch file && sbx -- fallocate --keep-size -l 1M file");
    exits("sbx --seccomp strict -- fallocate --keep-size -l 1M file", 1, "supported");
    succeeds("sbx --seccomp strict -c 'fallocate -l 1M file && fallocate --punch-hole -l 4K file'");
}

Test(escapes_from_limits, a_run_that_shares_dev_shm_cannot_read_the_scratch_home_of_another)
{
    need_program("bwrap");
    succeeds(
        "sbx --backend bwrap --waive drop_root -c 'echo secret >~/note; touch ready; "
        "until [ -e done ]; do sleep 0.01; done' 2>/dev/null &" UNTIL_READY
        "note=$(find /dev/shm/sbx-home-$(id -u) -name note -newer \"$T/outside\" | head -n 1)\n"
        "cat \"$note\" >outside\n"
        "for option in -w -r; do sbx $option /dev/shm -- cat \"$note\" || :; done >inside 2>&1\n"
        "touch done; wait");
    if (!*read_file("outside"))
        skip("this bubblewrap has no overlays");
    holds("outside", "secret\n");
    prints("grep -c 'Permission denied' inside", "2\n");
}
