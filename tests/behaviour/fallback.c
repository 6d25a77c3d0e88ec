/* Machines that refuse one step of set-up, or have an old kernel or no library: a run turns to what
 * works, and doctor says the same. */
#include "support/sandbox.h"

#include "base/text.h"

#include <sys/syscall.h>

SANDBOX_SUITE(fallback);

#define BWRAP_ONLY "$PROGRAMS/machine bwrap-only sbx -p ci "

static json_t *report_on(const char *start, const char *command)
{
    struct result result = sh(fmt("rm -f report; %s --report report %s", start, command));
    cr_assert_neq(result.status, 125, "%s\n%s", result.script, result.err);
    return parse_json(read_file("report"));
}

static void need_older_landlock(void)
{
    need_landlock();
    if (sh("$PROGRAMS/sabotage abi=1 $T/log true").status != 0)
        skip("seccomp gives no listener here");
}

Test(fallback, bwrap_serves_where_its_children_may_not_change_the_bounding_set)
{
    need_program("bwrap");
    json_t *report = report_on(BWRAP_ONLY, "-- true");
    cr_assert_str_eq(field(report, "backend"), "bwrap");
    cr_assert_str_eq(field(report, "verdict"), "ok");
    cr_assert_str_eq(
        field(parse_json(succeeds("$PROGRAMS/machine bwrap-only sbx doctor --json")), "backend"),
        "bwrap");
    /* For uid 0, execve would restore the whole bounding set but for no_new_privs. */
    prints(BWRAP_ONLY "--user 0:0 -c \"grep -Ec '^Cap(Inh|Prm|Eff|Amb):.0*$' /proc/self/status\"",
           "4\n");
}

Test(fallback, the_watchdog_then_still_sees_every_process)
{
    need_program("bwrap");
    bring_program("load");
    const char *start = BWRAP_ONLY "--accounting watchdog -m 48M";
    const char *const loads[] = {"children 4", "undumpable 0 orphans 4"};
    for (size_t i = 0; i < COUNT(loads); i++) {
        json_t *report =
            report_on(start, fmt("-c './load %s private 20 nap 30000; sleep 30'", loads[i]));
        cr_assert_str_eq(field(report, "backend"), "bwrap");
        cr_assert_str_eq(field(report, "verdict"), "memory");
    }
    cr_assert_str_eq(field(report_on(start, "-- ./load children 4 private 2 nap 50"), "verdict"),
                     "ok");
}

Test(fallback, whichever_call_is_refused_a_run_gets_the_back_end_that_doctor_names)
{
    static const int calls[] = {SYS_fsopen,        SYS_fsconfig,   SYS_fsmount,    SYS_open_tree,
                                SYS_mount_setattr, SYS_move_mount, SYS_pivot_root, SYS_umount2,
                                SYS_sethostname,   SYS_unshare,    SYS_setns};
    need_landlock();
    for (size_t i = 0; i < COUNT(calls); i++) {
        const char *sbx = fmt("$PROGRAMS/machine no-call=%d sbx", calls[i]);
        const char *used = field(report_on(sbx, "-p ci -- true"), "backend");
        const char *named = field(parse_json(succeeds(fmt("%s doctor --json", sbx))), "backend");
        cr_expect_str_neq(used, "native", "%s", sbx);
        cr_expect_str_eq(used, named, "%s: %s, but doctor says %s", sbx, used, named);
    }
}

Test(fallback, landlock_abi_1_is_named_as_the_cause_of_exdev)
{
    need_older_landlock();
    succeeds("mkdir a b; touch a/f");
    const char *old = "$PROGRAMS/sabotage abi=1 $T/log sbx";
    const char *link = "-p ci --backend landlock -- ln a/f b/f";
    exits(fmt("%s %s", old, link), 1, "(EXDEV); if the command needs them, use Linux 5.19");
    refused(fmt("%s --backend landlock -- true", old), "fail with EXDEV");
    assert_contains(succeeds(fmt("%s doctor", old)), "fail with EXDEV");
    if (sh("sbx doctor | grep -q 'ABI 1;'").status != 0) {
        succeeds(fmt("sbx %s", link));
        assert_lacks(succeeds("sbx doctor"), "EXDEV");
    }
}

/* setarch makes uname(2) report Linux 2.6. */
Test(fallback, the_watchdog_limits_processes_before_linux_5_14)
{
    need_program("setarch");
    if (sh("setarch --uname-2.6 true").status != 0)
        skip("personality(2) is refused here");
    const char *limited = "sbx --accounting watchdog --processes 4";
    const char *old = fmt("setarch --uname-2.6 %s", limited);
    json_t *report = report_on(old, "-c 'sleep 0 & wait'");
    cr_assert_str_eq(field(report, "enforced.processes"), "watchdog");
    cr_assert_str_eq(field(report, "verdict"), "ok");
    report = report_on(old, "-c 'for n in 1 2 3 4 5 6; do sleep 30 & done; wait'");
    cr_assert_str_eq(field(report, "limits_hit"), "[\"processes\"]");
    cr_assert_str_neq(field(report, "verdict"), "ok");
    if (sh("printf '5.14\\n%s\\n' $(uname -r) | sort -VC").status == 0)
        cr_assert_str_eq(field(report_on(limited, "-- true"), "enforced.processes"), "rlimit");
}

Test(fallback, zsh_can_make_a_here_document_under_landlock)
{
    need_landlock();
    need_program("zsh");
    const char *run = "sbx -p ci --backend landlock -- zsh -fc";
    prints(fmt("%s 'cat <<<here'", run), "here\n");
    denied_with(fmt("%s 'TMPPREFIX=/tmp/zsh; cat <<<here'", run), "temp file");
}

Test(fallback, doctor_loads_libarchive_and_openssl)
{
    static const char *const libraries[][2] = {{"libarchive", "libarchive.so.13"},
                                               {"openssl", "libssl.so.3"}};
    if (sh("ldd $(type -p sbx) | grep -q libc").status != 0)
        skip("the static executable contains both libraries");
    json_t *whole = parse_json(succeeds("sbx doctor --json"));
    json_t *broken = parse_json(
        succeeds("touch libarchive.so.13 libssl.so.3; LD_LIBRARY_PATH=$PWD sbx doctor --json"));
    for (size_t i = 0; i < COUNT(libraries); i++) {
        const char *check = fmt("checks.%s", libraries[i][0]);
        cr_assert_str_eq(field(whole, fmt("%s.status", check)), "ok");
        cr_assert_str_eq(field(broken, fmt("%s.status", check)), "missing");
        assert_contains(field(broken, fmt("%s.detail", check)), libraries[i][1]);
        assert_contains(field(broken, fmt("%s.fix", check)), "install");
    }
}
