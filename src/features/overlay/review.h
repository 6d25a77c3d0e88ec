/* Shows a session's changes and makes them on the host. session_layers.h says what `state_dir` is,
 * and what may run at the same time. Paths are as the user gave them, from the current directory;
 * none means all. */
#pragma once

#include "base/clock.h"
#include "features/overlay/session_layers.h"

struct diff_request {
    strings paths;
    bool stat; /* count the lines, and print no patch */
    bool json;
    bool exclude_ignored;
    const char *since; /* a checkpoint's state directory to compare with, or NULL for the host */
};

/* Writes the changes to a descriptor. The sandbox may be running. */
bool overlay_state_diff(const char *state_dir, const struct diff_request *request, int out,
                        struct error *error);

struct apply_request {
    strings paths;
    bool force;   /* also replace what changed on the host meanwhile */
    bool atomic;  /* change nothing if any change is refused */
    bool merge;   /* merge the tracked text files that both sides changed */
    bool dry_run; /* only list the results; the sandbox may be running */
    bool json;    /* list the results as JSON */
    int out;      /* the descriptor for a list */
};

struct apply_result {
    size_t applied;
    const char *rescued_in; /* where the files that a killed apply had replaced went, or NULL */
};

/* Whether overlay_state_apply would take the request. The sandbox may be running. */
bool overlay_state_check_request(const char *state_dir, const struct apply_request *request,
                                 struct error *error);

/* Makes the changes on the host. False, with a line for each of the first few, if any that was
 * asked for was refused or failed. Those stay in the layers, and so do all deletions and all
 * changes to a git directory; the other changes are made, unless the request is atomic. The old
 * versions of edited files then go to STATE/replaced, where `state_dir` is
 * STATE/sessions/NAME/store.
 */
bool overlay_state_apply(struct arena *arena, const char *state_dir,
                         const struct apply_request *request, struct apply_result *result,
                         struct error *error);

/* Notes which versions of the host's files a command changed. Call it with 0 before the command,
 * and afterwards with the CLOCK_REALTIME from before that first call. The sandbox may be running.
 * After a failure, any change by the host to those files is a conflict, and cannot be merged. */
void overlay_state_note_copies(const char *state_dir, nanos began);
