/* Removes from a layer what the host now has too, so that the session sees the host's later changes
 * to it. Runs unconfined, in the child of owner_run. */
#pragma once

#include "features/overlay/overlay_layer.h"

/* Keeps what `pending` needs. False leaves the cause in errno. */
bool prune_layer(const struct layer *layer, const struct scan *sides, const changeset *pending);
