/* The command's process tree: every descendant of init. Each system has its own implementation. */
#pragma once

#include "base/error.h"
#include "spec/spec.h"

#include <sys/resource.h>

typedef VEC(pid_t) pids;

struct process_tree {
    struct arena *arena;
    const struct spec_options *options;
    pid_t command; /* until it has been reaped; or 0 */
    bool empty;    /* init has no child left */
    pids excluded; /* from signals and memory samples: in a session's PID 1, the commands' inits */
    bool own_network;   /* init's network namespace has no sockets but the sandbox's and sbx's */
    bool holds_channel; /* init did not create that namespace, so its channel may be in it */
    ino_t input; /* of a sealed memfd that is given as standard input, and is not counted; or 0 */
    const char *mark; /* on macOS, a name that only this run's profile allows; or "" */

    bool traced;
    pids tracees;       /* each thread and process, while `traced` */
    size_t max_tracees; /* at one time */
    int64_t forked;     /* forks less exits; a fork event may come before or after its child's */
    nanos ended_cpu;    /* of the tracees that have exited */
    pid_t exiting;      /* the subject of the last event, if that was PROCESS_EXITING; or 0 */
    void (*on_seccomp)(pid_t pid); /* called for a tracee's SECCOMP_RET_TRACE stop; or NULL */
};

enum process_event_kind {
    PROCESS_OTHER,
    PROCESS_STOPPED,
    PROCESS_EXITING, /* a tracee, which keeps its memory and files until the next event is taken */
    PROCESS_ENDED,
};

struct process_event {
    enum process_event_kind kind;
    pid_t pid;
    int signal;          /* that stopped it, ended it, or is being delivered to it; or 0 */
    int status;          /* of wait(2), if it ended */
    struct rusage usage; /* likewise */
};

static inline bool process_tree_excludes(const struct process_tree *tree, pid_t pid)
{
    vec_each (other, &tree->excluded)
        if (*other == pid)
            return true;
    return false;
}

/* Makes init the reaper of all its descendants. */
bool process_tree_open(struct arena *arena, const struct spec *spec, struct process_tree *tree,
                       struct error *error);

/* Calls `run`, which must exec or exit and must not allocate, in a new process. That starts in the
 * cgroup unless it is -1, and is traced if the spec asks and the kernel allows. Unless `may_block`,
 * init may be suspended until the exec. Init is undumpable before `run` is called. */
pid_t process_tree_spawn(struct process_tree *tree, int cgroup, bool may_block, void (*run)(void *),
                         void *argument);

/* Takes the next change of state. Returns false if there is none. */
bool process_tree_next_event(struct process_tree *tree, bool wait, struct process_event *event);

/* Lists the processes, parents mostly before their children. */
bool process_tree_list(const struct process_tree *tree, struct arena *arena, pids *list);

/* Whether some thread is running or waiting for a disk. False if the tree cannot be listed. */
bool process_tree_is_busy(const struct process_tree *tree);

void process_tree_signal(const struct process_tree *tree, int signo);

/* For process_tree_spawn, on Linux: attaches with ptrace, and sets `traced` if that works. */
void process_tree_trace(struct process_tree *tree, pid_t pid);
