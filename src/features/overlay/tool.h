/* How this stage asks for a program to be run on what a command wrote. Running a sandbox belongs to
 * a later stage, so the caller passes in tool_run of run/tool.h. */
#pragma once

#include "backend/backend.h"
#include "base/error.h"
#include "base/text.h"

struct tool_call {
    const char *script; /* for /bin/sh */
    struct buffer input;
    strings shown; /* real host paths, read-only; it starts in the first */
    const struct backend *backend;
    const char *timeout; /* as a policy has it, or NULL */
};

/* True if the script exited with 0. */
typedef bool tool_runner(struct arena *arena, const struct tool_call *call, struct buffer *output,
                         struct error *error);
