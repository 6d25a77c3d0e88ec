/* The process of sbx eval that the caller talks to. It runs outside the sandbox, and applies the
 * limits of each request. */
#pragma once

#include "cmd/eval/interpreter.h"
#include "cmd/eval/message.h"
#include "cmd/eval/request.h"

struct eval_server {
    struct interpreter_config config;
    struct eval_limits limits; /* the policy's */
    struct interpreter interpreter;

    struct lines input;
    struct eval_input next; /* the line after the current request, if `has_next` */
    bool has_next;
    bool answer_may_follow; /* to a call of a request that was cancelled */

    nanos idle_cpu;     /* the processes' CPU time when they were last stopped */
    const char *reset;  /* why the interpreter was ended between requests, or NULL */
    int stop_signal;    /* that told sbx to stop */
    struct error fatal; /* why sbx eval cannot go on */
};

/* What a reply is made from. */
struct eval_reply {
    enum verdict verdict;
    const char *message;       /* from sbx, or NULL */
    struct eval_message final; /* the interpreter's last message for the request; not trusted */
    json_t *report;            /* of an interpreter that ended by itself, or NULL */
    bool restarted;
    bool measured;
    nanos wall;
    nanos cpu;
    int64_t peak_bytes;
};

/* Whether a signal, a closed standard output or an error has ended the service. */
bool server_is_done(const struct eval_server *server);

/* Waits for one round of events, or until the deadline. Sets `next` if a line comes. With `running`
 * it also serves the interpreter, and returns false if that has ended. */
bool server_wait(struct eval_server *server, nanos deadline, bool running);

/* Stops the sandbox's processes, and measures them. If that fails, it ends them. */
bool server_pause(struct eval_server *server);

/* Waits for `next` while the sandbox is stopped. False if none will come. */
bool server_await_input(struct eval_server *server);
void server_drop_next(struct eval_server *server);

/* Writes to standard output. */
void server_print(struct eval_server *server, const char *text);

/* Starts an interpreter, and waits until it is ready. */
bool server_start_interpreter(struct eval_server *server, struct error *error);

/* Lets the interpreter exit as at the end of a script, within the grace period. */
void server_close_interpreter(struct eval_server *server);

/* Runs a valid request in the interpreter, which must be ready. */
void server_evaluate(struct eval_server *server, struct eval_input *request,
                     struct eval_reply *reply);

/* Prints the reply with the output so far, and releases it. */
void server_reply(struct eval_server *server, struct eval_input *request, struct eval_reply *reply);
