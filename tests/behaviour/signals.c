/* The life of a run: signals, `timeout` and `grace`, rlimits, and what is left when sbx ends. */
#include "support/dice.h"
#include "support/sandbox.h"

#include "base/clock.h"
#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

SANDBOX_SUITE(signals);

#define IDLE "touch ready; while :; do sleep 0.02; done"

/* A script that starts sbx, signals it once the command is ready, and waits for it. */
static const char *signalled(const char *arguments, const char *name)
{
    return fmt("rm -f ready; env --default-signal sbx %s &" UNTIL_READY "kill -%s $!; wait $!",
               arguments, name);
}

Test(signals, each_one_reaches_the_command)
{
    const char *names[] = {"TERM", "INT", "HUP", "QUIT", "USR1", "USR2"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *arguments =
            fmt("--grace 60 -c 'trap \"echo caught; exit\" %s; " IDLE "'", names[i]);
        cr_assert_str_eq(sh(signalled(arguments, names[i])).out, "caught\n", "%s", names[i]);
    }
}

Test(signals, on_sigterm_the_command_has_grace_and_the_report_is_written)
{
    exits(
        signalled("--grace 60 --report $T/r -c 'trap \"sleep 0.2; echo saved >f; exit\" TERM; " IDLE
                  "'",
                  "TERM"),
        143, "");
    holds("f", "saved\n");
    cr_assert_str_eq(field(parse_json(read_file("../r")), "verdict"), "cancelled");
}

Test(signals, a_command_that_ignores_sigterm_is_killed_after_grace)
{
    exits(signalled("--grace 100ms -c 'trap \"\" TERM; " IDLE "'", "TERM"), 143, "");
}

Test(signals, a_command_ended_by_one_gives_128_plus_its_number)
{
    exits("sbx -c 'kill -ABRT $$'", 134, "");
    exits("sbx -c 'kill -KILL $$'", 137, "");
    exits("sbx -c 'kill -TERM $$'", 143, "");
}

Test(signals, the_command_starts_with_the_callers_dispositions)
{
    const char *show = "grep -E '^Sig(Blk|Ign)' /proc/self/status";
    prints(fmt("sbx -- %s", show), succeeds(show));
    exits("env --ignore-signal=CHLD sbx -c 'exit 3'", 3, "");
}

Test(signals, a_real_time_signal_that_the_caller_ignores_ends_the_command)
{
    prints("env --ignore-signal=40 sh -c 'kill -40 $$; echo ignored'", "ignored\n");
    exits("env --ignore-signal=40 sbx -c 'kill -40 $$'", 168, "");
}

Test(signals, the_command_is_not_pid_1_and_orphans_are_reaped)
{
    succeeds("sbx -c 'test $$ != 1 && p=$(sh -c \"true & echo \\$!\") &&"
             " while test -e /proc/$p; do sleep 0.01; done'");
}

Test(signals, a_host_process_cannot_be_seen_or_signalled)
{
    prints("sleep 61 & p=$!; trap 'kill $p' EXIT\n"
           "look=\"kill -0 $p && grep -qs '6[1]' /proc/$p/cmdline\"\n"
           "until sh -c \"$look\"; do sleep 0.01; done\n"
           "sbx -c \"kill -0 $p || test -e /proc/$p || echo unseen\"\n"
           "sbx -c 'sleep 61 & kill $! && echo own'",
           "unseen\nown\n");
}

Test(signals, signalling_the_process_group_stays_inside)
{
    prints("trap 'echo outside' USR1; sbx -c 'trap \"echo inside\" USR1; kill -USR1 0'; true",
           "inside\n");
}

Test(signals, every_namespace_is_new)
{
    prints("for n in user mnt pid ipc uts cgroup net; do f=/proc/self/ns/$n;"
           " inside=$(sbx -- readlink $f) && test $inside != $(readlink $f) || echo $n; done",
           "");
}

Test(signals, background_processes_end_with_the_command)
{
    succeeds("touch lock; sbx -c 'setsid flock lock sh -c \"touch ready; sleep 600\" &"
             " until test -e ready; do sleep 0.01; done' && flock -n lock true");
}

Test(signals, the_end_of_the_calling_thread_does_not_end_the_run)
{
    prints("$PROGRAMS/from_thread sbx -c 'touch ready;"
           " until test -e thread-ended; do sleep 0.01; done; sleep 0.1; echo alive'",
           "alive\n");
}

Test(signals, sigkill_to_sbx_ends_a_running_tree)
{
    exits(signalled("-- flock lock sh -c 'touch ready; sleep 100'", "KILL"), 137, "");
    succeeds("flock -w 60 lock true");
}

/* Whether every descendant has ended. The caller is a subreaper, so orphans come back to it. */
static bool all_reaped(void)
{
    for (nanos end = clock_now() + (nanos)(20 * slowdown()) * SECOND; clock_now() < end;) {
        pid_t pid = waitpid(-1, NULL, WNOHANG | __WALL);
        if (pid < 0)
            return errno == ECHILD;
        if (pid == 0)
            usleep(200);
    }
    return false;
}

/* The command waits on a pipe of this test, so one that did survive would end with the test. */
Test(signals, sigkill_during_set_up_leaves_no_process)
{
    struct dice dice = dice_seeded(1);
    int input[2];
    succeeds("sbx -- cat");
    cr_assert(io_pipe(input) && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    for (int round = 0; round < 500; round++) {
        useconds_t delay = (useconds_t)roll(&dice, 10000);
        pid_t pid = fork();
        cr_assert(pid >= 0);
        if (pid == 0) {
            int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
            if (dup2(input[0], 0) == 0 && dup2(null, 1) == 1 && dup2(null, 2) == 2)
                execlp("sbx", "sbx", "--", "cat", NULL);
            _exit(EXIT_FAILURE);
        }
        usleep(delay);
        int status = 0;
        cr_assert(kill(pid, SIGKILL) == 0 && waitpid(pid, &status, 0) == pid);
        cr_assert(WIFSIGNALED(status), "sbx ended by itself with %d", WEXITSTATUS(status));
        cr_assert(all_reaped(), "round %d: a process outlived a kill at %u us", round, delay);
    }
    prints("find . ~ -mindepth 1", "");
}

Test(signals, timeout_ends_the_run_and_says_so)
{
    exits("sbx -t 200ms -- sleep 600", 124, "timeout");
    exits("sbx -t 200ms --grace 0 -c 'trap \"\" TERM; sleep 600'", 124, "200ms");
    exits("sbx -t 200ms --grace 100ms -c 'kill -STOP $$'", 124, "timeout");
    succeeds("sbx -t 10m -- true");
}

Test(signals, timeout_sends_sigterm_first)
{
    struct result result = sh(
        fmt("sbx -t %g --grace 60 -c 'trap \"echo caught; exit 0\" TERM; " IDLE "'", slowdown()));
    cr_assert_eq(result.status, 124);
    cr_assert_str_eq(result.out, "caught\n");
}

Test(signals, rlimits_are_soft_and_hard_alike)
{
    prints("sbx --file-size 1M --open-files 50 --stack 4M --address-space 1G -- bash -c"
           " 'for r in f n s v c; do echo $(ulimit -S$r) $(ulimit -H$r); done'",
           "1024 1024\n50 50\n4096 4096\n1048576 1048576\n0 0\n");
    prints("sbx -- bash -c 'ulimit -f -n -s -v'", succeeds("ulimit -f -n -s -v"));
}

Test(signals, core_can_be_raised)
{
    if (sh("ulimit -c 1024").status != 0)
        skip("the hard limit on core files is too low");
    prints("sbx --core 1M -- bash -c 'ulimit -c'", "1024\n");
}

Test(signals, an_rlimit_that_cannot_be_set_runs_nothing)
{
    runs_nothing("--open-files 2000000000", "--open-files", "hard limit");
}

Test(signals, file_size_stops_a_growing_file)
{
    exits("sbx --file-size 64K -- dd if=/dev/zero of=big bs=1K count=100", 153, "file_size");
    prints("stat -c %s big", "65536\n");
}
