/* The back ends that make no namespace themselves. */
#pragma once

#include "backend/backend.h"

bool bwrap_launch(struct plan *plan, struct launch *launch, struct error *error);

/* The last argument for an sbx that a helper program starts as init. */
const char *helper_init_argument(struct plan *plan, const struct launch *launch);

/* Runs a helper program, with an empty environment, and sends the task to the init that it starts.
 * Besides init's own descriptors it inherits `extra`. */
bool helper_launch(struct plan *plan, const strings *argv, const int *extra, size_t extra_count,
                   struct launch *launch, struct error *error);
