/* Differences between gVisor and Linux that the guest init makes up for; see gvisor.h.
 *
 * gVisor lets any process kill or stop PID 1, which would turn the command's verdict into an error.
 * Older versions, such as Debian 12's, fail statx(2) and fstatat(2) with EINVAL if they have
 * AT_NO_AUTOMOUNT, which ls and stat always pass. There, init clears that flag with ptrace. */
#include "backend/gvisor.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))

/* Returns `action` for `call` if the low half of an argument passes `test` against `value`. */
#define RULE(call, argument, test, value, action)                                                  \
    LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 3), LOAD(args[argument]),                       \
        BPF_JUMP(BPF_JMP | (test), value, 0, 1), BPF_STMT(BPF_RET, action)
#define IGNORE_FOR_INIT(call) RULE(call, 0, BPF_JEQ, 1, SECCOMP_RET_ERRNO)
#define TRACE_FLAGS(call, argument)                                                                \
    RULE(call, argument, BPF_JSET, AT_NO_AUTOMOUNT, SECCOMP_RET_TRACE | (argument))

/* A failure is ignored: the process has been killed, or its call fails with EINVAL. */
static void clear_no_automount(pid_t pid, unsigned long argument)
{
    struct user_regs_struct registers;
    struct iovec set = {&registers, sizeof registers};
    if (ptrace(PTRACE_GETREGSET, pid, (void *)NT_PRSTATUS, &set) < 0)
        return;
#ifdef __x86_64__
    *(argument == 2 ? &registers.rdx : &registers.r10) &= ~(unsigned long long)AT_NO_AUTOMOUNT;
#elif defined __aarch64__
    registers.regs[argument == 2 ? 2 : 3] &= ~(unsigned long long)AT_NO_AUTOMOUNT;
#endif
    ptrace(PTRACE_SETREGSET, pid, (void *)NT_PRSTATUS, &set);
}

/* The filter's data is the index of the argument with the flag, or 0 for the stack. */
static void on_trace(pid_t pid)
{
    unsigned long data = 0;
    if (ptrace(PTRACE_GETEVENTMSG, pid, NULL, &data) < 0)
        return;
    if (data)
        clear_no_automount(pid, data);
    else
        gvisor_extend_stack(pid);
}

/* Where the policy sets no limit, the command can raise its own. That alone is no reason to trace.
 */
static bool needs_large_stack(const struct spec_options *options, bool traced)
{
    for (size_t i = 0; i < options->rlimit_count; i++)
        if (options->rlimits[i].resource == RLIMIT_STACK)
            return options->rlimits[i].value > GVISOR_LARGEST_OWN_STACK;
    return traced;
}

bool gvisor_load_workarounds(const struct spec_options *options, void (**on_seccomp)(pid_t pid))
{
    struct stat status;
    bool refuses_flag = fstatat(AT_FDCWD, "/", &status, AT_NO_AUTOMOUNT) < 0 && errno == EINVAL;
    bool large_stack = needs_large_stack(options, refuses_flag);
    struct sock_filter code[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_set_tid_address, 0, 1),
        BPF_STMT(BPF_RET, large_stack ? SECCOMP_RET_TRACE : SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_JMP | BPF_JA, refuses_flag ? 0 : 10), /* over the next two rules */
        TRACE_FLAGS(SYS_statx, 2),
        TRACE_FLAGS(SYS_newfstatat, 3),
        IGNORE_FOR_INIT(SYS_kill),
        IGNORE_FOR_INIT(SYS_tkill),
        IGNORE_FOR_INIT(SYS_tgkill),
        IGNORE_FOR_INIT(SYS_rt_sigqueueinfo),
        IGNORE_FOR_INIT(SYS_rt_tgsigqueueinfo),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    *on_seccomp = refuses_flag || large_stack ? on_trace : NULL;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
                   &(struct sock_fprog){COUNT(code), code}) == 0;
}
