/* Built for aarch64 and run under qemu-user, which cannot load a filter. So it interprets those
 * that the build machine compiled into sbx, with the numbers of aarch64's own headers. */
#include "seccomp/profile.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define ALLOWED SECCOMP_RET_ALLOW
#define REFUSED (SECCOMP_RET_ERRNO | EPERM)
#define ABSENT (SECCOMP_RET_ERRNO | ENOSYS)
#define CALL(name, ...)                                                                            \
#name,                                                                                         \
    {                                                                                              \
        .nr = SYS_##name, .arch = AUDIT_ARCH_AARCH64, .args = { __VA_ARGS__ }                      \
    }

enum which {
    STRICT,
    DEFAULT,
    STRICT_NESTED,
    DEFAULT_NESTED,
    SETUID,
    NO_NETWORK,
    NO_SOCKETS,
    FILTERS
};

static const unsigned guards[FILTERS] = {
    [SETUID] = GUARD_SETUID,
    [NO_NETWORK] = GUARD_HOST_OBJECTS | GUARD_NETWORK,
    [NO_SOCKETS] = GUARD_HOST_OBJECTS | GUARD_NETWORK | GUARD_UNIX,
};

static const struct expectation {
    enum which filter;
    uint32_t answer;
    const char *name;
    struct seccomp_data call;
} expectations[] = {
    {DEFAULT, ALLOWED, CALL(read, 0)},
    {DEFAULT, ALLOWED, CALL(ptrace, 0)},
    {DEFAULT, REFUSED, CALL(bpf, 0)},
    {DEFAULT, REFUSED, CALL(keyctl, 0)},
    {DEFAULT, REFUSED, CALL(io_uring_setup, 0)},
    {DEFAULT, REFUSED, CALL(mount, 0)},
    {DEFAULT_NESTED, ALLOWED, CALL(mount, 0)},
    {DEFAULT, ALLOWED, CALL(clone, CLONE_VM)},
    {DEFAULT, REFUSED, CALL(clone, CLONE_NEWUSER)},
    {DEFAULT, REFUSED, CALL(unshare, CLONE_NEWUSER)},
    {DEFAULT_NESTED, ALLOWED, CALL(unshare, CLONE_NEWUSER)},
    {DEFAULT, ABSENT, CALL(clone3, 0)},
    {DEFAULT, ALLOWED, CALL(ioctl, 0, TIOCGWINSZ)},
    {DEFAULT, REFUSED, CALL(ioctl, 0, TIOCSTI)},
    {DEFAULT, REFUSED, CALL(ioctl, 0, TIOCLINUX | UINT64_C(1) << 32)},
    {DEFAULT, ALLOWED, CALL(socket, AF_INET6)},
    {DEFAULT, REFUSED, CALL(socket, AF_VSOCK)},
    {DEFAULT, ABSENT, "a 32-bit read", {.nr = 3, .arch = AUDIT_ARCH_ARM}},
    {DEFAULT, ABSENT, "an x86-64 read", {.nr = 0, .arch = AUDIT_ARCH_X86_64}},
    {DEFAULT, ABSENT, "a future call", {.nr = 600, .arch = AUDIT_ARCH_AARCH64}},
    {STRICT, ALLOWED, CALL(execve, 0)},
    {STRICT, ALLOWED, CALL(openat, 0)},
    {STRICT, ALLOWED, CALL(newfstatat, 0)},
    {STRICT, ALLOWED, CALL(mmap, 0)},
    {STRICT, ALLOWED, CALL(futex, 0)},
    {STRICT, ALLOWED, CALL(ppoll, 0)},
    {STRICT, ALLOWED, CALL(rt_sigreturn, 0)},
    {STRICT, ALLOWED, CALL(exit_group, 0)},
    {STRICT, REFUSED, CALL(ptrace, 0)},
    {STRICT, REFUSED, CALL(process_vm_writev, 0)},
    {STRICT, REFUSED, CALL(sync_file_range, 0)},
    {STRICT, REFUSED, CALL(clone, CLONE_UNTRACED)},
    {STRICT, REFUSED, CALL(prctl, PR_SET_THP_DISABLE)},
    {STRICT, REFUSED, CALL(pivot_root, 0)},
    {STRICT_NESTED, ALLOWED, CALL(pivot_root, 0)},
    {SETUID, ALLOWED, CALL(fchmodat, 0, 0, 0755)},
    {SETUID, REFUSED, CALL(fchmodat, 0, 0, S_ISUID | 0755)},
    {SETUID, ALLOWED, CALL(openat, 0, 0, O_DIRECTORY, S_ISGID)},
    {SETUID, REFUSED, CALL(openat, 0, 0, O_CREAT, S_ISGID)},
    {SETUID, REFUSED, CALL(openat, 0, 0, O_TMPFILE, S_ISUID)},
    {NO_NETWORK, ALLOWED, CALL(socket, AF_UNIX)},
    {NO_NETWORK, REFUSED, CALL(socket, AF_INET)},
    {NO_NETWORK, REFUSED, CALL(shmget, 0)},
    {NO_SOCKETS, REFUSED, CALL(socket, AF_UNIX)},
    {NO_SOCKETS, ALLOWED, CALL(socketpair, AF_UNIX, SOCK_STREAM)},
    {NO_SOCKETS, REFUSED, CALL(socketpair, AF_UNIX, SOCK_DGRAM)},
};

/* An instruction that libseccomp does not emit, or a jump past the end, kills. */
static uint32_t evaluate(const struct filter_program *program, const struct seccomp_data *call)
{
    const struct sock_filter *code = program->code;
    uint32_t value = 0;
    for (size_t at = 0; at < program->bytes / sizeof *code; at++) {
        struct sock_filter step = code[at];
        if (step.code == (BPF_RET | BPF_K))
            return step.k;
        if (step.code == (BPF_LD | BPF_W | BPF_ABS) && step.k <= sizeof *call - sizeof value)
            memcpy(&value, (const char *)call + step.k, sizeof value);
        else if (step.code == (BPF_ALU | BPF_AND))
            value &= step.k;
        else if (step.code == (BPF_JMP | BPF_JA))
            at += step.k;
        else if (step.code == (BPF_JMP | BPF_JEQ))
            at += value == step.k ? step.jt : step.jf;
        else if (step.code == (BPF_JMP | BPF_JGT))
            at += value > step.k ? step.jt : step.jf;
        else if (step.code == (BPF_JMP | BPF_JGE))
            at += value >= step.k ? step.jt : step.jf;
        else
            break;
    }
    return SECCOMP_RET_KILL_PROCESS;
}

/* Gets the filter that is built in, and the one that libseccomp makes when it runs on aarch64. */
static bool get_filters(struct arena *arena, enum which which, struct filter_program *built_in,
                        struct filter_program *native, struct error *error)
{
    struct filter_request request = {
        .base = which == STRICT || which == STRICT_NESTED ? FILTER_STRICT : FILTER_DEFAULT,
        .nested = which == STRICT_NESTED || which == DEFAULT_NESTED};
    struct profile profile =
        guards[which] ? profile_of_guards(arena, guards[which])
                      : profile_built_in(arena, SCMP_ARCH_AARCH64, request.base, request.nested);
    return (guards[which] ? filter_build_guards(arena, guards[which], built_in, error)
                          : filter_build(arena, &request, built_in, error)) &&
           profile_compile(arena, &profile, SCMP_ARCH_AARCH64, native, error);
}

static void check(enum which which, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct filter_program built_in;
    struct filter_program native;
    if (!get_filters(&arena, which, &built_in, &native, error))
        return;
    for (const struct expectation *e = expectations; e < expectations + COUNT(expectations); e++)
        if (e->filter == which && evaluate(&built_in, &e->call) != e->answer)
            error_add(error, false, "filter %d answers %s with %#x, not %#x", which, e->name,
                      evaluate(&built_in, &e->call), e->answer);

    const uint64_t values[] = {0, 1, UINT64_MAX};
    for (int number = 0; number < 2 * LAST_REVIEWED_SYSCALL; number++)
        for (const uint64_t *v = values; v < values + COUNT(values); v++) {
            struct seccomp_data call = {number, AUDIT_ARCH_AARCH64, 0, {*v, *v, *v, *v, *v, *v}};
            uint32_t answer = evaluate(&built_in, &call);
            if (answer == SECCOMP_RET_KILL_PROCESS || answer != evaluate(&native, &call))
                error_add(error, false, "filter %d answers call %d with %#x, and natively with %#x",
                          which, number, answer, evaluate(&native, &call));
        }
}

int main(void)
{
    struct error error = {0};
    for (enum which which = 0; which < FILTERS; which++)
        check(which, &error);
    if (error.count > 0)
        error_print(&error);
    return error.count > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
