/* One run, from a policy to an outcome. Every verb that runs a command calls this. */
#pragma once

#include "run/options.h"

/* What lasts from one run to the next in a process. */
struct runner {
    struct machine machine;
    struct arena *arena; /* holds what `machine` has learned */
    int signals;
    const struct feature *const *features; /* ends with NULL; may be NULL */
};

/* From here on, a signal that stops sbx ends the current or the next run as `cancelled`. */
bool runner_open(struct arena *arena, const struct feature *const *features, struct runner *runner,
                 struct error *error);

void run(struct arena *arena, struct runner *runner, const struct policy *policy,
         const struct run_options *options, struct outcome *outcome);
