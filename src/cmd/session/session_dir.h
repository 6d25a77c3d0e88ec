/* A session's directory under sbx's state, which no sandbox sees. It holds
 *   record  how the session was opened, so that it can be started again
 *   lock    byte 0: the holder lives; byte 1: a verb is starting, stopping or removing it
 *   present locked while the sandbox has processes, which is a little longer if the holder dies
 *   socket  the holder's
 *   notes   what the holder had to say
 *   passed  as long as the part of the notes that verbs have passed on
 *   spools  where exec makes the unnamed files behind its outputs (run/spool.h)
 *   store   the changes to its overlays (features/overlay/overlay_state.h)
 * A session exists while its record does. Runs in the verbs and in the holder. */
#pragma once

#include "cmd/session/protocol.h"
#include "policy/layers.h"

struct session {
    struct arena *arena;
    const char *name;
    const char *path;
    int directory;
    int lock; /* the process's only descriptor of it: closing any would release the locks */
};

/* Finds one that exists. */
bool session_find(struct arena *arena, const char *name, struct session *session,
                  struct error *error);

/* Makes the directory of one that does not, and claims it. */
bool session_create(struct arena *arena, const char *name, struct session *session,
                    struct error *error);

bool session_names(struct arena *arena, strings *names, struct error *error);

/* Opens a file of its directory, and makes it with mode 0600 if it is missing. */
int session_open_file(const struct session *session, const char *name, int flags);

/* Waits until no other verb has a claim on it. It fails if one closed the session meanwhile. */
bool session_lock(struct session *session, struct error *error);
bool session_try_lock(struct session *session);
void session_unlock(struct session *session);

/* Marks this process as its holder, until it exits. `presence` is for the keeper to inherit. */
bool session_register_server(struct session *session, int *presence, struct error *error);

/* Whether it has a holder. `pid` is 0 for one in another PID namespace. */
bool session_has_server(struct session *session, pid_t *pid);

/* With a claim: ends the holder, if there is one, and returns when the sandbox is gone. */
bool session_stop(struct session *session, struct error *error);

/* With a claim, and no sandbox. */
bool session_remove(struct session *session, struct error *error);

bool session_read_record(const struct session *session, fields *record, struct error *error);
bool session_write_record(const struct session *session, const fields *record, struct error *error);

const char *session_overlay_state(const struct session *session);

/* Writes to standard error those of the holder's notes that no verb has passed on yet. */
void session_print_notes(const struct session *session);

void session_release(struct session *session);
#define AUTO_SESSION __attribute__((cleanup(session_release)))
#define NO_SESSION ((struct session){.directory = -1, .lock = -1})
