/* The paths of an overlay that apply must leave alone. Mounts keep a command from most of them, but
 * not from a name that did not exist when the sandbox was made. */
#pragma once

#include "features/overlay/overlay_layer.h"
#include "plan/plan.h"

/* The paths beneath a mount, from its top, that others are mounted on; sorted. */
strings protected_paths_points(const struct plan *plan, const struct rule *mount);

/* Adds to a layer what the plan hides, protects or mounts in its tree. */
void protected_paths_record(const struct plan *plan, const struct rule *mount, struct layer *layer);

bool protected_paths_forbids(const struct layer *layer, const struct change *change);
