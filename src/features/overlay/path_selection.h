/* The paths that a user names to `diff` or `apply`. Runs unconfined, and follows no link in a tree.
 */
#pragma once

#include "features/overlay/overlay_layer.h"

/* Real paths, sorted. A zeroed one chooses all. */
struct choice {
    strings paths;
    strings ways; /* the directories above them */
};

/* Reads a store's layers, and what `written` names in them from the current directory. Fails if
 * there is no layer, or if a path is a slip. */
bool path_selection_read(struct arena *arena, const char *store, const strings *written,
                         layer_list *all, struct choice *choice, struct error *error);

/* With a path come the directories that it needs, and whatever stands where they go. */
bool path_selection_takes(const struct choice *choice, const struct layer *layer,
                          const struct change *change);
