/* Finds what a checked-in policy gives a command beyond what it would have had, by resolving the
 * layers with that file and without it. Runs in the supervisor, and trusts nothing in the file. */
#pragma once

#include "plan/file_view.h"

struct widenings {
    settings lines;         /* each once */
    strings landlock_rules; /* what the file's paths resolve to now, widening or not */
};

bool widen_find(struct arena *arena, const struct policy_layers *layers,
                const struct checked_in *file, struct widenings *found, struct error *error);
