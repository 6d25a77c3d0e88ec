/* `accounting = cgroup` under a real systemd, as an ordinary user. These need the last pass of
 * `make check-guest`, and start in a system service, whose group the user may not write to. */
#include "support/submissions.h"

#include <stdlib.h>
#include <string.h>

#define USER_MANAGER "/sys/fs/cgroup/user.slice/user-$(id -u).slice/user@$(id -u).service"

static void need_systemd(void)
{
    const char *runtime = getenv("TEST_SYSTEMD");
    if (!runtime)
        skip("needs the systemd of make check-guest");
    cr_assert_eq(setenv("DBUS_SESSION_BUS_ADDRESS", fmt("unix:path=%s/bus", runtime), 1), 0);
    succeeds("cp \"$PROGRAMS/load\" .");
}

TestSuite(systemd, .init = harness_enter, .fini = harness_leave);

/* The verdict and the mechanism when `load` takes 64 MiB under a limit of 32 MiB. */
static const char *over_the_limit(const char *launcher)
{
    json_t *report = parse_json(
        sh(fmt("%s -m 32M --capture --report - -- ./load private 64 nap 1000", launcher)).out);
    return fmt("%s %s", field(report, "verdict"), field(report, "enforced.memory"));
}

/* As a terminal emulator starts a shell: in a scope under app.slice, all of which the user owns. */
static const char *in_scope(const char *properties, const char *sbx)
{
    return fmt("systemd-run --user --scope --quiet %s sh -c '\"$@\"; exit $?' sh %s", properties,
               sbx);
}

Test(systemd, accounting_by_cgroup_gets_a_scope_that_ends_with_the_run)
{
    need_systemd();
    cr_assert_str_eq(over_the_limit("sbx"), "memory watchdog");
    cr_assert_str_eq(over_the_limit("sbx --accounting cgroup"), "memory cgroup");
    const char *scope =
        succeeds("mkfifo up; sbx --accounting cgroup -c 'echo; sleep 600' >up &\n"
                 "read -r <up; grep -o 'run-sbx-[^/]*' /proc/$!/cgroup; kill $!; wait");
    cr_assert(strstr(scope, ".scope"), "%s", scope);
    succeeds(fmt("while [ -d " USER_MANAGER "/app.slice/%.*s ]; do sleep 0.1; done",
                 (int)strcspn(scope, "\n"), scope));
}

Test(systemd, a_slice_that_the_user_owns_is_not_delegated)
{
    need_systemd();
    cr_assert_str_eq(over_the_limit(in_scope("", "sbx")), "memory watchdog");
    cr_assert_str_eq(over_the_limit(in_scope("", "sbx --accounting cgroup")), "memory cgroup");
}

Test(systemd, a_scope_is_used_only_if_it_is_delegated)
{
    need_systemd();
    const char *start = "systemd-run --user --scope --quiet";
    cr_assert_str_eq(over_the_limit(fmt("%s sbx", start)), "memory watchdog");
    cr_assert_str_eq(over_the_limit(fmt("%s -p Delegate=yes sbx", start)), "memory cgroup");
}

Test(systemd, every_job_of_a_batch_gets_a_group)
{
    need_systemd();
    const char *job = "{\"command\": [\"./load\", \"private\", \"64\"]}\n";
    write_file("jobs", fmt("%s%s%s", job, job, job));
    prints("sbx batch --quiet -j2 --accounting cgroup -m 32M <jobs >reports || true\n"
           "jq -r '.verdict + \" \" + .enforced.memory' reports",
           "memory cgroup\nmemory cgroup\nmemory cgroup\n");
}

Test(systemd, a_new_scope_never_escapes_the_limits_of_the_callers_unit)
{
    need_systemd();
    const char *sbx = "sbx --accounting cgroup -- true";
    refused(in_scope("-p MemoryMax=500M", sbx), "outside the limits of");
    refused(in_scope("-p MemorySwapMax=0", sbx), "outside the limits of");
    succeeds(in_scope("", sbx));
}

Test(systemd, without_a_user_manager_the_error_names_the_cause)
{
    need_systemd();
    refused("DBUS_SESSION_BUS_ADDRESS=unix:path=$T/none sbx --accounting cgroup -- true",
            "systemd gave no delegated scope (Failed to connect to bus");
    succeeds("sbx --accounting cgroup -- true");
}

Test(systemd, a_named_group_that_cannot_be_reached_is_refused_with_the_cause)
{
    need_systemd();
    const char *sbx = "sbx -m 32M --cgroup " USER_MANAGER "/named -- true";
    succeeds("mkdir -p " USER_MANAGER "/named");
    refused(sbx, "cgroup.procs in their common ancestor /sys/fs/cgroup;");
    succeeds(in_scope("", sbx));
    succeeds("rmdir " USER_MANAGER "/named");
}
