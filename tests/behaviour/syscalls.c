/* The [security] section: system-call filters, capabilities and nesting. */
#include "support/sandbox.h"

#include "base/arena.h"
#include "base/text.h"

SANDBOX_SUITE(syscalls);

static const char *answer(const char *options, const char *call)
{
    return succeeds(fmt("printf %%s $(sbx %s -- ./try_call %s)", options, call));
}

static bool is_refusal(const char *errno_name)
{
    return text_equal(errno_name, "EPERM") || text_equal(errno_name, "ENOSYS") ||
           text_equal(errno_name, "EAFNOSUPPORT");
}

Test(syscalls, the_built_in_profiles_refuse_risky_calls_without_killing)
{
    const char *calls[] = {"io_uring_setup", "io_uring_enter", "mount",    "umount2",
                           "open_tree",      "mount_setattr",  "fsconfig", "keyctl",
                           "add_key",        "request_key",    "bpf",      "vsock",
                           "unshare_user",   "clone_user",     "tiocsti",  "tiocsti_high",
                           "tioclinux",      "tioclinux_high"};
    bring_program("try_call");
    size_t controls = 0;
    for (size_t i = 0; i < COUNT(calls); i++) {
        cr_assert(is_refusal(answer("", calls[i])), "default allows %s", calls[i]);
        cr_assert(is_refusal(answer("--seccomp strict", calls[i])), "strict allows %s", calls[i]);
        controls += !is_refusal(answer("--seccomp none", calls[i]));
    }
    /* The kernel or a container refuses some of them by itself. */
    cr_assert_geq(controls, 4);
}

Test(syscalls, a_foreign_abi_is_refused)
{
    bring_program("try_call");
    if (!text_equal(sh("./try_call foreign").out, "ok\n"))
        skip("this machine has no 32-bit x86 entry");
    cr_assert_str_neq(answer("", "foreign"), "ok");
    cr_assert_str_neq(answer("--seccomp strict", "foreign"), "ok");
    cr_assert_str_neq(answer("--deny-syscall getpriority", "foreign"), "ok");
}

Test(syscalls, calls_that_a_library_falls_back_from_give_enosys)
{
    const char *options[] = {"", "--seccomp strict", "--seccomp strict --allow-syscall keyctl"};
    bring_program("try_call");
    for (size_t i = 0; i < COUNT(options); i++) {
        cr_assert_str_eq(answer(options[i], "clone3"), "ENOSYS");
        cr_assert_str_eq(answer(options[i], "future"), "ENOSYS");
    }
}

Test(syscalls, strict_refuses_more_than_default)
{
    bring_program("try_call");
    cr_assert_str_eq(answer("", "ptrace"), "ESRCH");
    cr_assert(is_refusal(answer("--seccomp strict", "ptrace")));
    cr_assert_str_eq(answer("--seccomp strict", "getppid"), "ok");
}

Test(syscalls, allow_and_deny_go_on_top_of_the_profile)
{
    const char *profiles[] = {"default", "strict", "none"};
    bring_program("try_call");
    for (size_t i = 0; i < COUNT(profiles); i++) {
        const char *profile = fmt("--seccomp %s", profiles[i]);
        cr_assert_str_eq(answer(fmt("%s --allow-syscall umount2", profile), "umount2"), "EINVAL");
        cr_assert_str_eq(answer(profile, "getppid"), "ok");
        cr_assert(is_refusal(answer(fmt("%s --deny-syscall getppid", profile), "getppid")));
    }
    cr_assert(is_refusal(answer("--allow-syscall umount2", "keyctl")));
    cr_assert(is_refusal(answer("--deny-syscall getppid --allow-syscall getppid", "getppid")));
}

Test(syscalls, an_unknown_call_is_refused)
{
    runs_nothing("--deny-syscall ptrase", "ptrase", "");
    runs_nothing("--allow-syscall ptrase", "ptrase", "");
}

Test(syscalls, there_are_no_capabilities_and_no_new_privileges)
{
    const char *options[] = {"", "--user 0", "--seccomp none"};
    for (size_t i = 0; i < COUNT(options); i++)
        prints(fmt("sbx %s -- grep -Ec '^Cap...:.0{16}$|^NoNewPrivs:.1' /proc/self/status",
                   options[i]),
               "6\n");
}

Test(syscalls, a_named_capability_is_kept)
{
    bring_program("endpoint");
    prints("sbx --capabilities net_bind_service -- grep CapEff /proc/self/status",
           "CapEff:\t0000000000000400\n");
    succeeds("sbx --capabilities CAP_NET_BIND_SERVICE -- ./endpoint listen 80 true");
    denied("sbx -- ./endpoint listen 80 true");
}

Test(syscalls, capabilities_that_could_undo_the_sandbox_are_refused)
{
    runs_nothing("--capabilities sys_admin", "capabilities", "");
    runs_nothing("--capabilities sys_ptrace", "capabilities", "");
    runs_nothing("--capabilities flying", "flying", "");
}

Test(syscalls, user_namespaces_need_nested)
{
    write_file("p.ini", "[security]\nnested = yes\n");
    denied("sbx -- unshare -U true");
    denied_with("sbx --seccomp none -- unshare -U true", "No space left on device");
    succeeds("sbx -p p.ini -- unshare -Urm mount -t tmpfs none /tmp");
}

Test(syscalls, nested_cannot_lift_the_outer_rules)
{
    write_file("p.ini", "[security]\nnested = yes\n[filesystem]\nhide = secret\nprotect = lock\n");
    succeeds("echo text | tee secret lock");
    prints("sbx -p p.ini -- unshare -Urm sh -c 'umount secret; cat secret; umount lock;"
           " mount -o remount,bind,rw lock; echo x >>lock; cat lock'",
           "text\n");
}

Test(syscalls, sbx_runs_inside_sbx_when_nested)
{
    write_file("p.ini", "[security]\nnested = yes\n");
    prints("cp \"$(command -v sbx)\" .;"
           " sbx -p p.ini --user 1000 -- ./sbx --hostname inner -- uname -n",
           "inner\n");
}

Test(syscalls, strict_lets_a_copy_keep_its_mode)
{
    prints(
        "sbx -p judge -c 'touch a; chmod 640 a; cp -p a b && mv b /tmp && stat -c %a /tmp/b' 2>&1",
        "640\n");
}
