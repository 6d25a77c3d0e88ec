/* Runs one of the host's programs for sbx, in a sandbox that can change nothing and has no network.
 * Runs in the supervisor. */
#pragma once

#include "backend/backend.h"

struct sandboxed_script {
    const char *script; /* for /bin/sh */
    struct buffer input;
    strings shown; /* real host paths, read-only; it starts in the first */
    const struct backend *backend;
    const char *timeout; /* as a policy has it, or NULL */
};

/* True if the script exited with 0. */
bool sandboxed_script_run(struct arena *arena, const struct sandboxed_script *call,
                          struct buffer *output, struct error *error);
