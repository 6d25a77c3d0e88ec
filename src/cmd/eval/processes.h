/* Stops, continues and measures the interpreter's processes from outside the sandbox. They are the
 * descendants of its init. Trusts only the kernel. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

#include <sys/types.h>

struct eval_processes {
    struct arena arena;
    pid_t init; /* 0 until the interpreter is ready */
    pid_t interpreter;
    /* If the back end has a `guest_kernel`: init's parent, and what was in use at the first sample.
     * Init then sends the signals, and the processes that are measured are that kernel's. */
    pid_t guest_supervisor;
    int64_t guest_bytes;
    VEC(pid_t) stopped; /* by the last eval_processes_sample that stopped them */
    VEC(pid_t) earlier; /* those that the current request did not start */
    nanos cpu;          /* so far */
    int64_t high_water; /* the interpreter's VmHWM at the last sample */
    int64_t used_bytes; /* at the last sample, or at a peak since the one before */
};

/* Sets SO_PASSCRED on a Unix socket, for eval_processes_identify. */
bool eval_processes_expect(int socket, struct error *error);

/* Records the sender of the bytes that are waiting on the socket as the interpreter, and finds its
 * init. Call it before any of the caller's code has run. */
bool eval_processes_identify(int socket, struct eval_processes *processes);

/* Measures the processes, and with `stop` sends each SIGSTOP. Sets errno on failure. */
bool eval_processes_sample(struct eval_processes *processes, bool stop);

void eval_processes_continue(const struct eval_processes *processes);

/* Sends SIGINT to the interpreter and to the processes that are not `earlier`. */
void eval_processes_interrupt(const struct eval_processes *processes);

/* In a child: asks for SIGTERM at the death of `parent`. */
bool eval_end_with_parent(pid_t parent);
