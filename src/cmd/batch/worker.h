/* What a batch's main process shares with its workers: the settings, fixed before the first fork,
 * and the messages. A worker is a long-lived supervisor, and trusts the main process. */
#pragma once

#include "cmd/arguments.h"

#include <sys/stat.h>

/* A file or named FIFO that the batch reads jobs from or writes reports to. */
struct own_file {
    const char *role; /* for messages */
    const char *path; /* real, or as it was named if that is a link */
    struct stat status;
};

struct batch {
    struct arguments arguments;
    struct policy_layers layers;
    struct policy policy;
    VEC(struct own_file) own_files;
    struct run_inputs inputs; /* the same files, for overwrite_check */
    VEC(int) parent_fds;      /* that no worker may hold */
    VEC(int) cores;           /* one for each place, or none */
    size_t slots;             /* how many jobs run at once */
    nanos began;              /* since the epoch */
};

/* The role of the batch's own file that has this inode, or NULL. */
static inline const char *batch_role_of(const struct batch *batch, const struct stat *status)
{
    vec_each (file, &batch->own_files)
        if (file->status.st_dev == status->st_dev && file->status.st_ino == status->st_ino)
            return file->role;
    return NULL;
}

/* A process cannot come back from a namespace, so a place may need a worker of each kind. */
enum worker_kind {
    WORKER_PLAIN,   /* runs any job */
    WORKER_OFFLINE, /* stays in an empty network namespace, and lends that to each job */
    WORKER_KINDS
};

enum answer {
    ANSWER_REPORT,
    ANSWER_NEEDS_PLAIN_WORKER, /* nothing ran; a plain worker has to take it */
    ANSWER_UNSUPPORTED,        /* likewise, and this machine can have no offline worker */
};

/* On the channel, each is followed by `length` bytes: the line, or the report. */
struct request_header {
    uint64_t line;
    size_t length;
};

struct reply {
    enum answer answer;
    enum verdict verdict;
    bool has_warnings;
    size_t length;
};

/* Whether a job under this policy may be given a network namespace that others have used. */
bool worker_can_share_netns(const struct policy *policy);

/* In a new child of `front`, which has closed the front's descriptors. */
_Noreturn void worker_main(const struct batch *batch, size_t slot, enum worker_kind kind,
                           pid_t parent, int channel);
