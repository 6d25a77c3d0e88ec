/* What a launch does in order to be quick must not show to the command. */
#include "init/confine.h"
#include "support/sandbox.h"
#include "util/arena.h"

SUITE(launch);

#define LANDLOCK "sbx -p ci --backend landlock"

static void need_landlock(void)
{
    if (confine_landlock_abi() == 0)
        skip("this machine has no Landlock");
}

static void keeps_processors(const char *sbx)
{
    const char *look = "grep Cpus_allowed: /proc/self/status";
    prints(fmt("for i in {1..20}; do %s -- %s; done | uniq", sbx, look), succeeds(look));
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
