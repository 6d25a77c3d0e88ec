/* The holder: the supervisor of a session, in the background. It makes the plan and launches it as
 * any run does, with the keeper as init, and then lets clients in. It trusts its owner. */
#pragma once

#include "cmd/arguments.h"
#include "cmd/session/session_dir.h"
#include "cmd/session/session_init.h"

enum {
    OPEN_IDLE
};

/* The options of `open`, besides the shared ones. */
const struct run_option *server_options(void);

/* The record of a session that is opened here and now, with the arguments after the verb. */
bool server_describe(struct arena *arena, char **argv, fields *record, struct error *error);

/* With a claim on the session: starts a holder, and returns when it is ready. A new session's
 * holder writes the record. Its notes are passed on meanwhile, unless `quiet`. A signal that stops
 * sbx stops the holder, and those that a run handles stay blocked afterwards. */
bool server_start(struct session *session, const fields *record, bool quiet, struct error *error);

/* For a client: connects and sends its first packet. Returns -1 with errno ECONNREFUSED or ENOENT
 * if no holder listens. */
int server_connect(const struct session *session, enum packet_kind kind, const int *fds,
                   size_t fd_count);

/* Calls, sends `more` unless it is NULL, and takes the answer. That of a stopped session is empty.
 */
bool server_request(const struct session *session, enum packet_kind kind, const struct packet *more,
                    fields *answer, struct error *error);

/* The socket in a session's directory. These set errno on failure. Calls on an accepted connection
 * time out. */
int session_listen(int directory);
int session_connect(int directory);
int session_accept(int listener);

/* Whether the peer has this process's uid and user namespace. A sandboxed command never has. */
bool session_is_owner(int connection);

enum {
    MAX_DRAINS = 255
};

/* The state of the `session_server` feature; see server_loop_linux.c. */
struct session_server {
    struct session *session;
    struct session_init_config config;
    const char *overlay_state;
    nanos idle; /* or UNLIMITED */
    int listener;
    int ready; /* to the verb that waits for the start, or -1 */
    bool idled;

    struct supervisor *supervisor; /* NULL until the sandbox has started */
    struct packet description;     /* for clients; see exec_params.h */
    int drains[MAX_DRAINS];        /* pipes that background processes still write to */
    size_t drain_count;
    size_t drains_polled;
    nanos drain_at;
    VEC(int) spools; /* likewise */
    nanos spools_at;
    int64_t commands; /* passed to PID 1, which may not have begun them yet */
    nanos used_at;
    nanos overlay_check_at; /* when to measure the overlays; NEVER while nothing can be writing */
    int64_t overlay_bytes;
    bool evicted; /* since then, and the killed processes may have written more */
    int dependencies[DEPENDENCY_KINDS]; /* the directory of each that there is */
};

extern const struct feature session_server_feature;
