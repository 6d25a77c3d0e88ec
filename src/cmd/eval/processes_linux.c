/* The interpreter's processes, through /proc; see processes.h. */
#include "cmd/eval/processes.h"

#include "base/io.h"
#include "base/procfs.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    KIB = 1024
};

typedef VEC(struct proc_stat) process_list;

bool eval_processes_expect(int socket, struct error *error)
{
    return setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0 ||
           fail_errno(error, "cannot set SO_PASSCRED");
}

/* The ancestor of `pid` that is a child of `parent`, or -1. */
static pid_t ancestor_below(pid_t parent, pid_t pid)
{
    for (struct proc_stat stat; pid > 1 && procfs_stat(pid, &stat); pid = stat.parent)
        if (stat.parent == parent)
            return pid;
    return -1;
}

bool eval_processes_identify(int socket, struct eval_processes *processes)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(struct ucred))];
    } control = {0};
    struct ucred sender;
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (recvmsg(socket, &message, MSG_PEEK | MSG_CMSG_CLOEXEC) != 1 ||
        control.header.cmsg_type != SCM_CREDENTIALS)
        return false;
    memcpy(&sender, CMSG_DATA(&control.header), sizeof sender);
    /* Init is the leader of the sender's process session. SO_PASSCRED is then turned off, or each
     * read would stop at a change of sender. */
    pid_t leader = sender.pid > 0 ? getsid(sender.pid) : -1;
    if (processes->guest_supervisor)
        leader = ancestor_below(processes->guest_supervisor, sender.pid);
    if (leader <= 0 || leader == getsid(0) ||
        setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &(int){0}, sizeof(int)) < 0)
        return false;
    processes->interpreter = sender.pid;
    processes->init = leader;
    return true;
}

/* A process gets its signal before its children are listed, so that it cannot add one unseen. */
static bool add_thread_children(struct arena *arena, pid_t parent, pid_t thread, int signo,
                                process_list *list)
{
    struct buffer text = {0};
    if (!io_read_file(arena, AT_FDCWD,
                      text_format(arena, "/proc/%d/task/%d/children", parent, thread), SIZE_MAX,
                      &text))
        return procfs_is_gone();
    pid_t child = 0;
    for (char *at = text.data; at && (child = (pid_t)strtol(at, &at, 10)) > 0;) {
        struct proc_stat stat;
        if (signo && kill(child, signo) < 0 && errno != ESRCH)
            return false;
        if (procfs_stat(child, &stat))
            vec_push(arena, list, stat);
        else if (!procfs_is_gone())
            return false;
    }
    return true;
}

static bool add_children(struct arena *arena, struct proc_stat parent, int signo,
                         process_list *list)
{
    if (parent.threads == 1)
        return add_thread_children(arena, parent.pid, parent.pid, signo, list);
    AUTO_CLOSEDIR DIR *threads =
        io_open_directory(AT_FDCWD, text_format(arena, "/proc/%d/task", parent.pid));
    if (!threads)
        return procfs_is_gone();
    for (const struct dirent *entry; (entry = io_next_entry(threads));)
        if (!add_thread_children(arena, parent.pid, (pid_t)strtol(entry->d_name, NULL, 10), signo,
                                 list))
            return false;
    return true;
}

/* Init comes first, and gets no signal: it must stay able to end the sandbox. */
static bool list_tree(struct arena *arena, pid_t init, int signo, process_list *list)
{
    struct proc_stat first;
    if (!procfs_stat(init, &first))
        return procfs_is_gone();
    vec_push(arena, list, first);
    for (size_t i = 0; i < list->count; i++)
        if (!add_children(arena, list->items[i], signo, list))
            return false;
    return true;
}

/* Forked processes share pages, so each of several counts with its proportional share (PSS). */
static int64_t memory_of(struct eval_processes *processes, pid_t pid, bool alone)
{
    char text[8192];
    if (!procfs_read(pid, "status", text, sizeof text))
        return 0;
    int64_t used = KIB * (procfs_number(text, "\nRssAnon:") + procfs_number(text, "\nRssShmem:") +
                          procfs_number(text, "\nVmSwap:"));
    int64_t high_water = KIB * procfs_number(text, "\nVmHWM:");
    int64_t peak = 0;
    if (pid == processes->interpreter && high_water > processes->high_water) {
        peak = high_water - KIB * procfs_number(text, "\nRssFile:");
        processes->high_water = high_water;
    }
    if (alone)
        return larger(used, peak);
    if (procfs_read(pid, "smaps_rollup", text, sizeof text) && strstr(text, "\nPss_Anon:"))
        used = KIB * (procfs_number(text, "\nPss_Anon:") + procfs_number(text, "\nPss_Shmem:") +
                      procfs_number(text, "\nSwapPss:"));
    return used;
}

bool eval_processes_sample(struct eval_processes *processes, bool stop)
{
    AUTO_ARENA struct arena arena = {0};
    process_list list = {0};
    nanos cpu = 0;
    bool guest = processes->guest_supervisor;
    if ((guest && stop && kill(processes->init, SIGTSTP) < 0 && errno != ESRCH) ||
        !list_tree(&arena, processes->init, stop && !guest ? SIGSTOP : 0, &list))
        return false;
    processes->used_bytes = 0;
    if (stop)
        processes->stopped.count = 0;
    vec_each (process, &list) {
        clockid_t clock = 0;
        cpu += process->children_cpu;
        if (process == list.items)
            continue;
        cpu += clock_getcpuclockid(process->pid, &clock) == 0 ? clock_read(clock) : 0;
        processes->used_bytes += memory_of(processes, process->pid, list.count == 2);
        if (stop && !guest)
            vec_push(&processes->arena, &processes->stopped, process->pid);
    }
    if (guest && !processes->guest_bytes)
        processes->guest_bytes = processes->used_bytes;
    processes->used_bytes = larger(processes->used_bytes - processes->guest_bytes, 0);
    processes->cpu = larger(processes->cpu, cpu);
    return true;
}

/* Children first, so that no parent sees a stopped child. One that has been killed is no error. */
void eval_processes_continue(const struct eval_processes *processes)
{
    if (processes->guest_supervisor)
        kill(processes->init, SIGCONT);
    for (size_t i = processes->stopped.count; i-- > 0;)
        kill(processes->stopped.items[i], SIGCONT);
}

/* If this fails, the interpreter does not answer, and is killed. */
void eval_processes_interrupt(const struct eval_processes *processes)
{
    AUTO_ARENA struct arena arena = {0};
    process_list list = {0};
    if (processes->interpreter <= 0)
        return;
    if (processes->guest_supervisor) {
        kill(processes->init, SIGINT);
        return;
    }
    kill(processes->interpreter, SIGINT);
    kill(processes->interpreter, SIGCONT); /* it may have stopped itself */
    list_tree(&arena, processes->init, 0, &list);
    for (size_t i = 1; i < list.count; i++) {
        bool is_new = list.items[i].pid != processes->interpreter;
        vec_each (pid, &processes->earlier)
            is_new &= *pid != list.items[i].pid;
        if (is_new)
            kill(list.items[i].pid, SIGINT);
    }
}

bool eval_end_with_parent(pid_t parent)
{
    return prctl(PR_SET_PDEATHSIG, SIGTERM, 0, 0, 0) == 0 && getppid() == parent;
}
