/* A session's directory under sbx's state, which no sandbox sees. It holds
 *   record  how the session was opened, so that it can be started again
 *   lock    byte 0: the server is running; byte 1: a verb is starting, stopping or removing it
 *   present locked while the sandbox has processes, which is a little longer if the server dies
 *   socket  the server's
 *   network the hosts, ports and answers that were added since it was opened (network.h)
 *   notes   the server's standard error
 *   passed  its size is the number of bytes of the notes that verbs have printed
 *   spools  where exec makes the unnamed files behind its outputs (run/output_spool.h)
 *   store   the changes to its overlays (features/overlay/session_layers.h)
 *   jobs    see job_files.h
 *   checkpoints, staging  see checkpoint_dir.h
 * A session exists while its record does. Runs in the verbs and in the server. */
#pragma once

#include "cmd/session/protocol.h"
#include "policy/layers.h"

#define SESSION_CHECKPOINTS "checkpoints"
#define SESSION_STAGING "staging"

struct session {
    struct arena *arena;
    const char *name;
    const char *path;
    int directory;
    int lock; /* the process's only descriptor of it: closing any would release the locks */
};

/* Checks the name of a session or the label of a checkpoint; `what` says which. */
bool session_check_name(const char *what, const char *name, struct error *error);

/* Opens the directory of an existing session. */
bool session_find(struct arena *arena, const char *name, struct session *session,
                  struct error *error);

/* Creates the directory of a new session, and takes session_lock. */
bool session_create(struct arena *arena, const char *name, struct session *session,
                    struct error *error);

bool session_names(struct arena *arena, strings *names, struct error *error);

/* Opens a file in the directory, and creates it with mode 0600 if it is missing. */
int session_open_file(const struct session *session, const char *name, int flags);

/* Waits for the lock that serializes the verbs, and finishes a revert that was killed. Fails if
 * another verb closed the session meanwhile. */
bool session_lock(struct session *session, struct error *error);
bool session_try_lock(struct session *session);
void session_unlock(struct session *session);

/* Marks this process as the server until it exits. PID 1 must inherit `presence`. */
bool session_register_server(struct session *session, int *presence, struct error *error);

/* `pid` is 0 if the server is in another PID namespace. */
bool session_has_server(struct session *session, pid_t *pid);

/* Stops the server, if any, and waits until the sandbox is gone. The caller holds session_lock. */
bool session_stop(struct session *session, struct error *error);

/* The caller holds session_lock, and the sandbox must be gone. */
bool session_remove(struct session *session, struct error *error);

bool session_read_record(const struct session *session, fields *record, struct error *error);
bool session_write_record(const struct session *session, const fields *record, struct error *error);

const char *session_overlay_state(const struct session *session);

/* Writes to standard error the server's notes that no verb has printed yet. */
void session_print_notes(const struct session *session);

void session_release(struct session *session);
#define AUTO_SESSION __attribute__((cleanup(session_release)))
#define NO_SESSION ((struct session){.directory = -1, .lock = -1})
