/* Starts and ends the sandboxed interpreter, and moves bytes to and from it. A child of sbx eval
 * supervises it, as an ordinary run or as a command of a session. */
#pragma once

#include "cmd/batch/job.h"
#include "cmd/eval/processes.h"
#include "run/run.h"

#include <poll.h>

/* What to start. */
struct interpreter_config {
    struct runner runner;
    struct run_options options;  /* with the whole command */
    const struct policy *policy; /* NULL in a session */
    strings session_exec;        /* then, the arguments of `session exec` before the command */
};

/* What the sandbox has written to standard output or error since the last reply. */
struct interpreter_output {
    int fd;
    struct buffer bytes;
    bool complete; /* the marker has come */
    bool truncated;
};

struct interpreter {
    pid_t supervisor; /* 0 if there is no interpreter */
    int report;       /* a pipe, which becomes readable when the sandbox has ended */
    struct lines channel;
    struct arena send_arena;
    struct buffer unsent;
    size_t sent; /* of `unsent` */
    struct arena output_arena;
    struct interpreter_output outputs[OUTPUT_STREAMS];
    const char *marker; /* that ends a request's output, or NULL */
    size_t output_limit;
    struct eval_processes processes;
};

enum {
    INTERPRETER_FDS = 4
};

/* The command that starts `python` and has it read its program from the socket. */
strings interpreter_command(struct arena *arena, const strings *python);

/* The interpreter is ready when it has sent its first line. */
bool interpreter_start(struct interpreter_config *config, struct interpreter *interpreter,
                       struct error *error);

/* Writes what the socket takes now, and keeps the rest for interpreter_transfer. */
void interpreter_send(struct interpreter *interpreter, const char *text);

/* The first fills in what to wait for. The second acts on it, and is false once the sandbox has
 * ended. */
void interpreter_poll(const struct interpreter *interpreter, struct pollfd fds[INTERPRETER_FDS]);
bool interpreter_transfer(struct interpreter *interpreter,
                          const struct pollfd fds[INTERPRETER_FDS]);

/* Kills the sandbox unless it has ended, and waits for it. Returns its report or NULL. The output
 * stays. */
json_t *interpreter_end(struct interpreter *interpreter);

void interpreter_drop_output(struct interpreter *interpreter);
