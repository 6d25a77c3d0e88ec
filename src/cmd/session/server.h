/* The session's server: a supervisor in the background. It plans and launches the sandbox as any
 * run does, with pid1.h as PID 1, and then accepts clients. It trusts the user who owns it.
 */
#pragma once

#include "cmd/arguments.h"
#include "cmd/session/network.h"
#include "cmd/session/pid1.h"
#include "cmd/session/session_dir.h"

enum {
    OPEN_IDLE,
    OPEN_JSON
};

/* The options of `open`, besides the shared ones. */
const struct run_option *server_options(void);

/* Builds a new session's record from the current directory, the environment and `argv`. */
bool server_describe(struct arena *arena, char **argv, fields *record, struct error *error);

/* Starts the server and waits until it is ready. The caller holds session_lock. A new session's
 * server writes the record. Prints the server's notes meanwhile, unless `quiet`. A signal that
 * stops sbx also stops the server. The signals that a run handles stay blocked afterwards. */
bool server_start(struct session *session, const fields *record, bool quiet, struct error *error);

/* These two are in client.c. */

/* Connects and sends the first packet. Returns -1, with ECONNREFUSED or ENOENT if no server
 * listens. */
int server_connect(const struct session *session, const struct packet *first, const int *fds,
                   size_t fd_count);

/* Connects, sends `more` unless it is NULL, and receives the answer, which is empty for a stopped
 * session. */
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
    fields description;            /* for clients; see exec_spec.h */
    struct session_network network;
    int drains[MAX_DRAINS]; /* pipes that background processes still write to */
    size_t drain_count;
    size_t drains_polled;
    nanos drain_at;
    VEC(int) spools; /* spool files that background processes still write to */
    nanos spools_at;
    int64_t commands; /* passed to PID 1, which may not have begun them yet */
    nanos used_at;
    nanos overlay_check_at; /* when to measure the overlays; NEVER while nothing can be writing */
    int64_t overlay_bytes;
    bool evicted; /* processes were killed at the last check, and may have written more since */
    int dependencies[DEPENDENCY_KINDS]; /* an open directory for each dependency in use */
};

extern const struct feature session_server_feature;
