/* Finds the access that a checked-in policy adds, by resolving the layers with and without that
 * file. Runs in the supervisor, and does not trust the file. */
#pragma once

#include "plan/file_view.h"

struct widenings {
    settings lines; /* the settings that widen the sandbox, without duplicates */
    strings grants; /* what the file's paths resolve to now, widening or not */
};

bool widen_find(struct arena *arena, const struct policy_layers *layers,
                const struct checked_in *file, struct widenings *found, struct error *error);
