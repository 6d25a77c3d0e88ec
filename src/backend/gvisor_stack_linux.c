/* Gives a program the stack that RLIMIT_STACK promises; see gvisor_extend_stack in gvisor.h.
 *
 * gVisor maps the main stack once, at execve: 128 MiB at most, and 8 MiB if it is unlimited. It
 * leaves the addresses below free, as Linux does, so the tracee is made to map them. */
#include "backend/gvisor.h"

#ifdef __x86_64__
#include "base/io.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#define LARGEST_STACK (UINT64_C(16) << 30)

enum {
    SYSCALL_INSTRUCTION_BYTES = 2
};

struct range {
    uint64_t start;
    uint64_t end;
};

/* The free addresses that the stack may have. It is empty once they are mapped, and under
 * RLIMIT_AS, which would count all of them from the start. */
static struct range missing_part(pid_t pid)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer maps = {0};
    struct rlimit limit;
    struct rlimit space;
    uint64_t free_from = 0;
    if (prlimit(pid, RLIMIT_STACK, NULL, &limit) < 0 ||
        limit.rlim_cur <= GVISOR_LARGEST_OWN_STACK || prlimit(pid, RLIMIT_AS, NULL, &space) < 0 ||
        space.rlim_cur != RLIM_INFINITY ||
        !io_read_file(&arena, AT_FDCWD, text_format(&arena, "/proc/%d/maps", pid), MAX_SPEC_BYTES,
                      &maps))
        return (struct range){0};
    uint64_t size = limit.rlim_cur < LARGEST_STACK ? limit.rlim_cur & PAGE_MASK : LARGEST_STACK;
    strings lines = text_split(&arena, maps.data, "\n");
    vec_each (line, &lines) {
        char *at = NULL;
        uint64_t start = strtoull(*line, &at, 16);
        uint64_t end = strtoull(at + 1, NULL, 16);
        if (text_ends(*line, " [stack]") && end > size && end - size > free_from)
            return (struct range){end - size, start};
        free_from = end;
    }
    return (struct range){0};
}

/* Runs the tracee to its next system-call stop. WNOWAIT leaves its death for init's loop. */
static bool step(pid_t pid, struct user_regs_struct *registers)
{
    siginfo_t info = {0};
    return ptrace(PTRACE_SYSCALL, pid, NULL, NULL) == 0 &&
           waitid(P_PID, (id_t)pid, &info, WSTOPPED | WEXITED | WNOWAIT | __WALL) == 0 &&
           ptrace(PTRACE_GETREGS, pid, NULL, registers) == 0;
}

void gvisor_extend_stack(pid_t pid)
{
    struct range missing = missing_part(pid);
    struct user_regs_struct saved;
    if (missing.start >= missing.end || ptrace(PTRACE_GETREGS, pid, NULL, &saved) < 0)
        return;
    struct user_regs_struct call = saved;
    call.orig_rax = SYS_mmap;
    call.rdi = missing.start;
    call.rsi = missing.end - missing.start;
    call.rdx = PROT_READ | PROT_WRITE;
    call.r10 = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE | MAP_GROWSDOWN;
    call.r8 = UINT64_MAX;
    call.r9 = 0;
    /* gVisor may stop at the call's entry first, where the result is still what it was. */
    if (ptrace(PTRACE_SETREGS, pid, NULL, &call) < 0 || !step(pid, &call) ||
        (call.rax == saved.rax && !step(pid, &call)))
        return;
    /* The tracee repeats its own call, unless mmap failed: it would then stop here forever. */
    saved.rax = call.rax == missing.start ? saved.orig_rax : (unsigned)pid;
    saved.rip -= call.rax == missing.start ? SYSCALL_INSTRUCTION_BYTES : 0;
    ptrace(PTRACE_SETREGS, pid, NULL, &saved);
}
#else
void gvisor_extend_stack(pid_t pid)
{
    (void)pid;
}
#endif
