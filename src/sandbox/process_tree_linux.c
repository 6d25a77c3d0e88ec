/* The command's tree of processes; see process_tree.h. Runs in init, and trusts only the kernel. */
#include "sandbox/process_tree.h"

#include "base/io.h"
#include "base/procfs.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

bool process_tree_open(struct arena *arena, const struct spec *spec, struct process_tree *tree,
                       struct error *error)
{
    *tree = (struct process_tree){.arena = arena, .options = &spec->options};
    const struct namespaces *namespaces = &spec->namespaces;
    tree->own_network =
        namespaces->mounts.count > 0 && (namespaces->new_network || !namespaces->loopback);
    tree->holds_channel = !namespaces->new_network;
    vec_each (mapping, &spec->fds) {
        struct stat file;
        int seals = mapping->number == STDIN_FILENO ? fcntl(mapping->fd, F_GET_SEALS) : -1;
        if (seals > 0 && seals & F_SEAL_WRITE && fstat(mapping->fd, &file) == 0)
            tree->input = file.st_ino;
    }
    /* kill(-1, ...) is safe only for PID 1 of a PID namespace. */
    if (spec->options.own_namespaces)
        return getpid() == 1 || fail(error, "init is not process 1 of the sandbox");
    char children[2];
    if (!io_read_small(AT_FDCWD, "/proc/thread-self/children", children, sizeof children))
        return fail_errno(error, "cannot list processes: this back end needs /proc, and a kernel "
                                 "with CONFIG_PROC_CHILDREN");
    return prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0 ||
           fail_errno(error, "cannot become the reaper of the command's processes");
}

static pid_t *find_tracee(const struct process_tree *tree, pid_t pid)
{
    for (size_t i = tree->tracees.count; i-- > 0;)
        if (tree->tracees.items[i] == pid)
            return &tree->tracees.items[i];
    return NULL;
}

static void add_tracee(struct process_tree *tree, pid_t pid)
{
    if (!find_tracee(tree, pid))
        vec_push(tree->arena, &tree->tracees, pid);
    size_t alive = (size_t)larger((int64_t)tree->tracees.count, 1 + tree->forked);
    if (alive > tree->max_tracees)
        tree->max_tracees = alive;
}

/* A process is stopped at its exit, so that its memory can be read. Its other threads are not,
 * which saves a stop for each. clock_getcpuclockid fails for those. */
static void *trace_options(const struct process_tree *tree, pid_t pid)
{
    bool measured = tree->options->limits.memory_bytes != UNLIMITED &&
                    clock_getcpuclockid(pid, &(clockid_t){0}) == 0;
    return (void *)(long)(PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                          (measured ? PTRACE_O_TRACEEXIT : 0) |
                          (tree->on_seccomp ? PTRACE_O_TRACESECCOMP : 0) |
                          (tree->options->in_session ? 0 : PTRACE_O_EXITKILL));
}

void process_tree_trace(struct process_tree *tree, pid_t pid)
{
    tree->traced = ptrace(PTRACE_SEIZE, pid, NULL, trace_options(tree, pid)) == 0;
    if (tree->traced)
        add_tracee(tree, pid);
}

/* A tracer sees each zombie first, even one whose parent ignores SIGCHLD, and a zombie's clock can
 * still be read. Only a process has such a clock; it covers all of its threads. */
static void count_zombie(struct process_tree *tree, pid_t pid)
{
    pid_t *entry = find_tracee(tree, pid);
    clockid_t clock = 0;
    if (!entry)
        return;
    *entry = tree->tracees.items[--tree->tracees.count];
    tree->forked--;
    if (clock_getcpuclockid(pid, &clock) == 0)
        tree->ended_cpu += clock_read(clock);
}

/* Resumes a tracee, passing on its signal. It may be dead already. */
static void resume_tracee(struct process_tree *tree, struct process_event *event)
{
    int cause = event->status >> 16;
    bool group_stop = cause == PTRACE_EVENT_STOP && event->signal != SIGTRAP;
    tree->forked += cause >= PTRACE_EVENT_FORK && cause <= PTRACE_EVENT_CLONE;
    add_tracee(tree, event->pid);
    if (cause && !group_stop)
        event->signal = 0;
    if (cause == PTRACE_EVENT_EXIT) {
        event->kind = PROCESS_EXITING;
        tree->exiting = event->pid;
        return;
    }
    if (cause == PTRACE_EVENT_SECCOMP && tree->on_seccomp)
        tree->on_seccomp(event->pid);
    /* A new tracee starts with this stop, and with the options of the thread that made it. */
    if (cause == PTRACE_EVENT_STOP)
        ptrace(PTRACE_SETOPTIONS, event->pid, NULL, trace_options(tree, event->pid));
    event->kind = group_stop ? PROCESS_STOPPED : PROCESS_OTHER;
    ptrace(group_stop ? PTRACE_LISTEN : PTRACE_CONT, event->pid, NULL,
           (void *)(long)(cause ? 0 : event->signal));
}

bool process_tree_next_event(struct process_tree *tree, bool wait, struct process_event *event)
{
    int flags = __WALL | WUNTRACED | (wait ? 0 : WNOHANG);
    siginfo_t peeked = {0};
    *event = (struct process_event){.pid = -1};
    if (tree->exiting)
        ptrace(PTRACE_CONT, tree->exiting, NULL, NULL);
    tree->exiting = 0;
    if (tree->traced && waitid(P_ALL, 0, &peeked, flags | WEXITED | WNOWAIT) == 0) {
        if (peeked.si_pid == 0)
            return false;
        event->pid = peeked.si_pid;
        flags |= WNOHANG;
        if (peeked.si_code != CLD_TRAPPED && peeked.si_code != CLD_STOPPED)
            count_zombie(tree, event->pid);
    }
    pid_t asked = event->pid;
    event->pid = wait4(asked, &event->status, flags, &event->usage);
    tree->empty = event->pid < 0 && asked < 0 && errno != EINTR;
    if (event->pid <= 0)
        return asked > 0;

    if (!WIFSTOPPED(event->status)) {
        event->kind = PROCESS_ENDED;
        event->signal = WIFSIGNALED(event->status) ? WTERMSIG(event->status) : 0;
        if (event->pid == tree->command)
            tree->command = 0;
        count_zombie(tree, event->pid); /* if it was killed between the two calls */
        return true;
    }
    event->kind = PROCESS_STOPPED;
    event->signal = WSTOPSIG(event->status);
    if (tree->traced)
        resume_tracee(tree, event);
    return true;
}

static bool list_numbers(struct arena *arena, const char *path, pid_t least, pids *list)
{
    AUTO_CLOSEDIR DIR *directory = io_open_directory(AT_FDCWD, path);
    if (!directory)
        return false;
    for (const struct dirent *entry; (entry = io_next_entry(directory));)
        if (isdigit((unsigned char)entry->d_name[0]) && strtol(entry->d_name, NULL, 10) >= least)
            vec_push(arena, list, (pid_t)strtol(entry->d_name, NULL, 10));
    return errno == 0;
}

static bool list_children(struct arena *arena, pid_t parent, pids *list)
{
    pids threads = {0};
    if (!list_numbers(arena, text_format(arena, "/proc/%d/task", parent), 1, &threads))
        return procfs_is_gone();
    vec_each (thread, &threads) {
        struct buffer text = {0};
        const char *path = text_format(arena, "/proc/%d/task/%d/children", parent, *thread);
        if (!io_read_file(arena, AT_FDCWD, path, SIZE_MAX, &text) && !procfs_is_gone())
            return false;
        long child = 0;
        for (char *at = text.data; at && (child = strtol(at, &at, 10)) > 0;)
            vec_push(arena, list, (pid_t)child);
    }
    return true;
}

bool process_tree_list(const struct process_tree *tree, struct arena *arena, pids *list)
{
    if (tree->options->own_namespaces)
        return list_numbers(arena, "/proc", 2, list);
    bool listed = list_children(arena, getpid(), list);
    for (size_t i = 0; listed && i < list->count; i++)
        listed = list_children(arena, list->items[i], list);
    return listed;
}

/* Returns how often the threads have gone to sleep, or -1 if one is in state R or D. */
static int64_t count_sleeps(const struct process_tree *tree)
{
    AUTO_ARENA struct arena arena = {0};
    pids processes = {0};
    pids threads = {0};
    int64_t sleeps = 0;
    /* A process or thread that cannot be read has exited, and is not counted. */
    process_tree_list(tree, &arena, &processes);
    vec_each (pid, &processes)
        list_numbers(&arena, text_format(&arena, "/proc/%d/task", *pid), 1, &threads);
    vec_each (thread, &threads) {
        struct buffer status = {0};
        if (!io_read_file(&arena, AT_FDCWD, text_format(&arena, "/proc/%d/status", *thread),
                          SIZE_MAX, &status))
            continue;
        if (strstr(status.data, "\nState:\tR") || strstr(status.data, "\nState:\tD"))
            return -1;
        sleeps += procfs_number(status.data, "\nvoluntary_ctxt_switches:");
    }
    return sleeps;
}

/* The threads are read one by one, so each process of a busy pipeline may be seen asleep. A second
 * pass with the same count shows that none ran in between. */
bool process_tree_is_busy(const struct process_tree *tree)
{
    int64_t sleeps = count_sleeps(tree);
    return sleeps < 0 || sleeps != count_sleeps(tree);
}

void process_tree_signal(const struct process_tree *tree, int signo)
{
    if (tree->options->own_namespaces && tree->excluded.count == 0) {
        kill(-1, signo);
        return;
    }
    /* A process that is missed is reparented to init, and the caller tries again. */
    AUTO_ARENA struct arena arena = {0};
    pids list = {0};
    /* SIGKILL must not depend on /proc. If that is unreadable, `excluded` is ignored. */
    if (!process_tree_list(tree, &arena, &list) && tree->options->own_namespaces &&
        signo == SIGKILL)
        kill(-1, SIGKILL);
    vec_each (pid, &list)
        if (!process_tree_excludes(tree, *pid))
            kill(*pid, signo);
}
