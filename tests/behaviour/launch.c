/* What a launch does in order to be quick must not show to the command. */
#include "base/arena.h"
#include "support/sandbox.h"

#include <signal.h>

SUITE(launch);

#define LANDLOCK "sbx -p ci --backend landlock"

static void keeps_processors(const char *sbx)
{
    const char *look = "grep Cpus_allowed: /proc/self/status";
    prints(fmt("for i in {1..20}; do %s -- %s; done | uniq", sbx, look), succeeds(look));
    exits("ulimit -c 0; $PROGRAMS/machine no-affinity taskset -c 0 true; exit", 128 + SIGSYS, "");
    succeeds(fmt("$PROGRAMS/machine no-affinity %s -- true", sbx));
}

Test(launch, the_command_has_all_of_its_callers_processors)
{
    need_namespaces();
    keeps_processors("sbx");
}

Test(launch, under_landlock_too_it_has_all_of_its_callers_processors)
{
    need_landlock();
    keeps_processors(LANDLOCK);
}

Test(launch, landlock_applies_whatever_calls_the_filter_refuses)
{
    static const char *const filters[] = {"", "--seccomp strict", "--seccomp none",
                                          "--seccomp profile.json",
                                          "--deny-syscall landlock_restrict_self"};
    need_landlock();
    write_file("profile.json", "{\"defaultAction\": \"SCMP_ACT_ALLOW\", \"syscalls\": [{\"names\": "
                               "[\"landlock_restrict_self\"], \"action\": \"SCMP_ACT_ERRNO\"}]}");
    write_file("../outside/open", "open\n");
    write_file("../outside/secret", "secret\n");
    for (size_t i = 0; i < COUNT(filters); i++)
        prints(fmt(LANDLOCK " %s --hide $OUTSIDE/secret -c \"cat $OUTSIDE/*; true\"", filters[i]),
               "open\n");
}

Test(launch, under_landlock_a_command_that_cannot_start_ends_the_run)
{
    need_landlock();
    exits(LANDLOCK " -- no-such-program", 127, "no-such-program");
    succeeds(LANDLOCK " -- true");
}

Test(launch, under_landlock_the_command_holds_only_the_descriptors_that_it_was_given)
{
    need_landlock();
    write_file("kept", "kept\n");
    prints(LANDLOCK " --keep-fd 3 --keep-fd 9 -- bash -c 'cat <&9; for n in {3..40}; do "
                    "test -e /dev/fd/$n && echo $n; done; true' 3<kept 9<kept",
           "kept\n3\n9\n");
}

/* Makes strace interfere with the Landlock rule for one of a hidden file's neighbours. Strace ends
 * with the last process of the run, and lists the directories that they made in $T/log. */
static const char *upset(const char *how)
{
    need_landlock();
    need_program("strace");
    if (sh("strace -o /dev/null true").status != 0)
        skip("processes cannot be traced here");
    succeeds("touch $OUTSIDE/{0..100}");
    return fmt("ASAN_OPTIONS=detect_leaks=0 strace -f -o $T/log -e trace=/^mkdir,landlock_add_rule "
               "-e inject=landlock_add_rule:%s:when=100 " LANDLOCK " --hide $OUTSIDE/0 "
               "--artifacts --report $T/report -c 'echo >ran'",
               how);
}

static void left_nothing(void)
{
    succeeds("made=$(grep -o -m1 '/tmp/sbx-[^\"/]*' $T/log) && test ! -e $made -a ! -e ran");
}

Test(launch, a_rule_that_cannot_be_added_runs_nothing_and_leaves_nothing)
{
    refused(upset("error=ENOMEM"), "cannot add the Landlock rule");
    left_nothing();
    succeeds(upset("delay_enter=1"));
    holds("ran", "\n");
}

Test(launch, nothing_runs_if_init_dies_before_the_rules_are_whole)
{
    refused(upset("error=ENOMEM:signal=KILL"), "init was killed");
    left_nothing();
}

Test(launch, the_wait_for_the_rules_does_not_count_against_the_timeout)
{
    const char *delayed = upset(fmt("delay_enter=%.0f", 1.1e6 * slowdown()));
    succeeds(fmt("SBX_TIMEOUT=%g %s", slowdown(), delayed));
}

Test(launch, a_huge_stack_limit_does_not_stop_the_launch)
{
#ifdef __SANITIZE_ADDRESS__
    skip("AddressSanitizer cannot start under a limit on the address space");
#endif
    need_namespaces();
    prints("ulimit -s 8000000 && ulimit -v 2000000 && sbx -- echo started", "started\n");
}
