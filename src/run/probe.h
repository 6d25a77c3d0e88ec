/* Learns what this machine can do by launching an empty sandbox, for explain and doctor. */
#pragma once

#include "plan/machine.h"

/* Tries a back end, or with BACKEND_AUTO each in turn until one works, and notes the obstacles in
 * `machine`. Returns whether one worked. */
bool probe_machine(struct arena *arena, enum backend_id backend, struct machine *machine);

/* Tries a run in a cgroup of its own. */
bool probe_cgroup(struct arena *arena, struct machine *machine, struct error *error);
