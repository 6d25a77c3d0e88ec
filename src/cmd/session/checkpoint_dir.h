/* A session's checkpoints on disk. In the session's directory,
 *   checkpoints/LABEL/record  the format's version, and when the checkpoint was made
 *   checkpoints/LABEL/store   a copy of the overlay state, which no sandbox ever mounts
 *   checkpoints/.last         a link to the checkpoint last made or restored
 *   staging                   what a verb is making or removing; a killed verb can leave it
 * A new checkpoint hard-links the files that have not changed since .last. Each change is made in
 * staging and takes effect in one rename. Runs in the verbs, outside the sandbox. A caller that
 * changes anything holds session_lock. */
#pragma once

#include "cmd/session/session_dir.h"

struct checkpoint {
    const char *label;
    const char *state_dir; /* its copy of the overlay state */
    nanos created_at;
    const char *changed; /* a file that a process changed while it was being made, or NULL */
};

typedef VEC(struct checkpoint) checkpoint_list;

bool checkpoint_find(const struct session *session, const char *label,
                     struct checkpoint *checkpoint, struct error *error);

/* Oldest first. One whose record cannot be read has a created_at of 0. */
bool checkpoint_read_all(const struct session *session, checkpoint_list *all, struct error *error);

bool checkpoint_create(const struct session *session, const char *label,
                       struct checkpoint *checkpoint, struct error *error);
bool checkpoint_remove(const struct session *session, const char *label, struct error *error);

/* Stops the session, once nothing but the last rename can fail. */
bool checkpoint_restore(struct session *session, const struct checkpoint *checkpoint,
                        struct error *error);

/* Gives a session that has just been created a copy of `from`, or if that is NULL, of the present
 * state. Sets `*changed` as in struct checkpoint. */
bool checkpoint_fork(const struct session *session, const struct checkpoint *from,
                     const struct session *forked, const char **changed, struct error *error);
