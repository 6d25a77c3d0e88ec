/* A worker: a long-lived supervisor that takes one line at a time from the front and answers with
 * its report. It trusts the front. */
#pragma once

#include "cmd/batch/batch.h"

/* A process cannot come back from a namespace, so a place may need a worker of each kind. */
enum worker_kind {
    WORKER_PLAIN,   /* runs any job */
    WORKER_OFFLINE, /* stays in an empty network namespace, and lends that to each job */
    WORKER_KINDS
};

enum answer {
    ANSWER_REPORT,
    ANSWER_NOT_THIS_JOB, /* nothing ran; a plain worker has to take it */
    ANSWER_NOT_HERE,     /* likewise, and this machine can have no offline worker */
};

/* On the channel, each is followed by `length` bytes: the line, or the report. */
struct order {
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
_Noreturn void worker_main(const struct batch *batch, size_t place, enum worker_kind kind,
                           pid_t front, int channel);
