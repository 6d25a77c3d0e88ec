/* A run's own cgroup: made before it, removed after it. Runs in the supervisor. */
#pragma once

#include "plan/plan.h"

/* Returns the group's directory, locked so that no other sbx removes it as stale; or -1. */
int cgroup_create(const struct plan *plan, struct error *error);

/* Closes the directory and removes the group, with whatever is still in it. */
void cgroup_remove(const struct plan *plan, int *directory);
