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
    struct run_inputs inputs;  /* the same files, for overwrite_check */
    VEC(int) parent_fds;       /* that each worker closes */
    VEC(int) cores;            /* one for each slot, or none */
    size_t slots;              /* how many jobs run at once */
    int ask_delegate;          /* under --ask terminal, the channel to the main process; or 0 */
    bool matches_for_each_job; /* the policy has patterns, and jobs may come at any time */
    nanos began;               /* since the epoch */
};

/* The role of the batch's own file that has this inode, or NULL. */
static inline const char *batch_role_of(const struct batch *batch, const struct stat *status)
{
    vec_each (file, &batch->own_files)
        if (file->status.st_dev == status->st_dev && file->status.st_ino == status->st_ino)
            return file->role;
    return NULL;
}

/* A process cannot return to the host's network namespace, so a slot may need both kinds. */
enum worker_kind {
    WORKER_PLAIN,   /* runs any job */
    WORKER_OFFLINE, /* stays in an empty network namespace, which its jobs reuse */
    WORKER_KINDS
};

enum answer {
    ANSWER_REPORT,
    ANSWER_NEEDS_PLAIN_WORKER, /* nothing ran; a plain worker has to take it */
    ANSWER_UNSUPPORTED,        /* likewise, and offline workers do not work on this machine */
};

/* A request is followed by the line and then by the JSON of the job's `sources`. It comes with the
 * store of kept files if the job uses that; see job_files.h. One more byte, sent while the job
 * runs, says that the signal which follows is for a cancel line. */
struct request_header {
    uint64_t line;
    size_t length;
    size_t sources_length;
};

/* A reply is followed by the report and then by the JSON of the job's index of kept files. */
struct reply {
    enum answer answer;
    enum verdict verdict;
    enum verdict result; /* for `after` and `group`: the interactor's verdict if `verdict` is ok */
    bool has_warnings;
    size_t length;
    size_t kept_length;
};

#define CANCELLED_BY_LINE "cancelled by a line of the batch"

/* Whether a job under this policy may be given a network namespace that others have used. */
bool worker_can_share_netns(const struct policy *policy);

/* Called in a new child of `parent`, after `parent_fds` are closed. */
_Noreturn void worker_main(const struct batch *batch, size_t slot, enum worker_kind kind,
                           pid_t parent, int channel);
