/* Starts the command's process; see process_tree_spawn in process_tree.h. Runs in init.
 *
 * The process shares init's memory until its exec, as after vfork(2): copying the page tables, and
 * then faulting every page in again, would be a tenth of a launch. */
#include "sandbox/process_tree.h"

#include "base/io.h"
#include "base/system.h"

#include <linux/sched.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STACK_BYTES = 256 << 10
};

/* AddressSanitizer cannot follow a second stack in one address space. */
#ifdef __SANITIZE_ADDRESS__
#define SHARE_MEMORY 0
#else
#define SHARE_MEMORY CLONE_VM
#endif

struct start {
    void (*become)(void *);
    void *argument;
    int gate[2]; /* init's end and the child's, or -1 */
};

static int run_child(void *data)
{
    const struct start *start = data;
    char go = 0;
    if (start->gate[0] < 0 || (close(start->gate[0]) == 0 && read(start->gate[1], &go, 1) == 1))
        start->become(start->argument);
    return EXIT_SBX_FAILED;
}

static pid_t start_in_cgroup(const struct process_tree *tree, int cgroup, struct start *start)
{
    /* A root caller's init has done its set-up under the command's file-system id. Entering a
     * cgroup needs root's back, and setreuid(2) resets that id to the effective one. */
    if ((tree->options->change_ids && syscall(SYS_setreuid, -1, -1) < 0) ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return -1;
    struct clone_args arguments = {.flags = CLONE_INTO_CGROUP |
                                            (tree->options->cgroup_namespace ? CLONE_NEWCGROUP : 0),
                                   .exit_signal = SIGCHLD,
                                   .cgroup = (unsigned)cgroup};
    pid_t pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
    if (pid == 0)
        _exit(run_child(start));
    return pid;
}

/* The child's end of the gate closes at its exec or exit. A signal can stop it for its tracer only
 * at its very last steps, when it no longer touches what init uses. */
static void await_exec(pid_t child, int gate)
{
    struct pollfd closed = {.fd = gate, .events = POLLIN};
    siginfo_t stopped = {0};
    while (system_poll(&closed, 1, 10 * MILLISECOND) && !closed.revents &&
           waitid(P_PID, (id_t)child, &stopped, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           !stopped.si_pid)
        continue;
}

/* The child must be followed before it can fork, and can be only while init is still open to
 * tracers. If that fails halfway, the gate closes unopened and the child exits. */
static bool follow(struct process_tree *tree, pid_t child, int gate)
{
    long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                   (tree->options->in_session ? 0 : PTRACE_O_EXITKILL);
    tree->traced = ptrace(PTRACE_SEIZE, child, NULL, (void *)options) == 0;
    if (tree->traced)
        process_tree_add_tracee(tree, child);
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || !io_send(gate, "", 1, NULL, 0))
        return false;
    if (!tree->options->may_block)
        await_exec(child, gate);
    return true;
}

pid_t process_tree_spawn(struct process_tree *tree, int cgroup, void (*become)(void *),
                         void *argument)
{
    struct start *start = arena_alloc(tree->arena, 1, sizeof *start);
    *start = (struct start){become, argument, {-1, -1}};
    if (cgroup >= 0)
        return start_in_cgroup(tree, cgroup, start);

    /* Now rather than once the command runs, or init would not yet count against `processes`. */
    uid_t uid = tree->options->uid;
    if (tree->options->change_ids && syscall(SYS_setresuid, uid, uid, uid) < 0)
        return -1;
    bool follows = tree->options->trace_forks;
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED || (follows && !io_channel(start->gate)) ||
        prctl(PR_SET_DUMPABLE, follows, 0, 0, 0) < 0)
        return -1;
    AUTO_CLOSE int own_end = start->gate[0];
    int childs_end = start->gate[1];
    pid_t pid = SHARE_MEMORY && !tree->options->may_block
                    ? clone(run_child, stack + STACK_BYTES,
                            SHARE_MEMORY | (follows ? 0 : CLONE_VFORK) | SIGCHLD, start)
                    : fork();
    if (pid == 0)
        _exit(run_child(start));
    io_close(&childs_end);
    return pid < 0 || !follows || follow(tree, pid, own_end) ? pid : -1;
}
