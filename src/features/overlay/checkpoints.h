/* Copies a session's layers and drops changes from them, for checkpoint, restore, fork and revert.
 * Runs unconfined, and trusts nothing in a layer. A state directory is as in session_layers.h, and
 * a copy of one is another. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct state_copy {
    const char *from; /* a sandbox may be using it */
    const char *to;   /* must not exist; after a failure the caller removes it */
    /* NULL, or an earlier copy. Files that are the same in it are hard-linked rather than copied,
     * so no sandbox may ever use either. */
    const char *share_with;
    /* NULL, or the session's own state directory if `from` is a checkpoint. Where that has a later
     * baseline for conflicts, as after an apply, the copy gets a new one. */
    const char *current;
    bool for_new_session;
};

/* Sets `*changed` to a path that a process changed during the copy, or to NULL. */
bool overlay_state_copy(struct arena *arena, const struct state_copy *request, const char **changed,
                        struct error *error);

/* Swaps two state directories of the same name in one step. No sandbox may be using either. */
bool overlay_state_exchange(const char *one, const char *other, struct error *error);

/* Checks the paths as overlay_state_revert would, and sets `*needed` if the layers hold anything at
 * or beneath one. The sandbox may be running. */
bool overlay_state_check_revert(const char *state_dir, const strings *paths, bool *needed,
                                struct error *error);

/* Makes the host's files show again at and beneath the paths, which are from the current
 * directory. No sandbox may be using the layers. */
bool overlay_state_revert(const char *state_dir, const strings *paths, size_t *reverted,
                          struct error *error);

/* A killed overlay_state_revert must be finished before the layers are used. If that fails, it is
 * not tried again, so that the changes can still be reached. */
bool overlay_state_has_killed_revert(const char *state_dir);
bool overlay_state_finish_revert(const char *state_dir, struct error *error);
