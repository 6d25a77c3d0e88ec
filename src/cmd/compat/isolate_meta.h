/* An outcome in isolate's terms: its meta file, its status line and its exit status. Pure. */
#pragma once

#include "cmd/compat/isolate_options.h"
#include "run/outcome.h"

enum isolate_status {
    ISOLATE_SUCCEEDED,
    ISOLATE_PROGRAM_FAILED,
    ISOLATE_SANDBOX_FAILED,
};

struct isolate_result {
    enum isolate_status status;
    const char *meta;
    const char *line;
};

struct isolate_result isolate_render(struct arena *arena, const struct isolate_options *options,
                                     const struct outcome *outcome);
