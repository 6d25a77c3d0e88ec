/* Learns what this machine can do by launching an empty sandbox, for explain and doctor. */
#pragma once

#include "backend/backend.h"

/* Tries a back end, or with NULL each in turn until one works, and records the failures in
 * `machine`. Returns whether one worked. */
bool probe_machine(struct arena *arena, const struct backend *backend, struct machine *machine);

/* Tries a run in a cgroup of its own. */
bool probe_cgroup(struct arena *arena, struct machine *machine, struct error *error);
