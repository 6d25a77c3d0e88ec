/* Creates the command's process; see process_tree_spawn in process_tree.h. Runs in init. */
#include "sandbox/process_tree.h"

#include "base/io.h"

#include <linux/sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool set_dumpable(bool dumpable)
{
    return prctl(PR_SET_DUMPABLE, dumpable, 0, 0, 0) == 0;
}

static pid_t fork_into_cgroup(const struct spec_options *options, int cgroup)
{
    /* A root caller's init has done its set-up under the command's file-system uid. Entering a
     * cgroup needs root's, and setreuid(2) resets the file-system uid to the effective one. */
    if ((options->change_ids && syscall(SYS_setreuid, -1, -1) < 0) || !set_dumpable(false))
        return -1;
    struct clone_args arguments = {.flags = CLONE_INTO_CGROUP |
                                            (options->cgroup_namespace ? CLONE_NEWCGROUP : 0),
                                   .exit_signal = SIGCHLD,
                                   .cgroup = (unsigned)cgroup};
    return (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
}

/* The child waits for one byte, so that it cannot fork before init has attached to it. It must be
 * dumpable until then. If init fails first, the child reads end-of-file and exits. */
static pid_t fork_traced(struct process_tree *tree)
{
    int ends[2];
    if (!io_channel(ends))
        return -1;
    AUTO_CLOSE int init_end = ends[0];
    AUTO_CLOSE int child_end = ends[1];
    pid_t pid = set_dumpable(true) ? fork() : -1;
    if (pid == 0) {
        io_close(&init_end);
        if (read(child_end, &(char){0}, 1) != 1 || !set_dumpable(false))
            _exit(EXIT_SBX_FAILED);
    }
    if (pid <= 0)
        return pid;
    process_tree_trace(tree, pid);
    return set_dumpable(false) && io_send(init_end, "", 1, NULL, 0) ? pid : -1;
}

pid_t process_tree_spawn(struct process_tree *tree, int cgroup, bool may_block, void (*run)(void *),
                         void *argument)
{
    const struct spec_options *options = tree->options;
    uid_t uid = options->uid;
    pid_t pid = -1;
    /* Init gives up uid 0 first, because RLIMIT_NPROC is planned with init counted against it. */
    if (cgroup < 0 && options->change_ids && syscall(SYS_setresuid, uid, uid, uid) < 0)
        return -1;
    if (cgroup >= 0)
        pid = fork_into_cgroup(options, cgroup);
    else if (options->trace_forks)
        pid = fork_traced(tree);
    else if (!set_dumpable(false))
        return -1;
    else if (may_block || options->in_session)
        pid = fork();
    else
        /* vfork saves about 5% of a launch. It is safe here for the same reasons as in
         * posix_spawn(3): the kernel suspends init until the child has called execve or exited,
         * init has no other thread, and `run` neither allocates nor returns. A process that
         * could stop the child could stop init too, except in a session. */
        pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (pid == 0)
        run(argument); // NOLINT(clang-analyzer-unix.Vfork)
    return pid;
}
