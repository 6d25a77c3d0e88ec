/* A back end applies a plan: it starts a process that sets the sandbox up and then becomes init.
 * It never reads a policy. */
#pragma once

#include "plan/plan.h"
#include "sandbox/launch.h"

/* Runs in the supervisor. A failure after the process has started comes over the channel. */
bool backend_launch(struct plan *plan, struct launch *launch, struct error *error);
