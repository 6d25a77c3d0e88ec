/* Loads the batch's policy again for a job that selects a step of its own. Runs in a worker. */
#pragma once

#include "policy/layers.h"

/* `request` and `batch_layers` are the batch's. The files and their trust are checked as they are
 * now, and a file that an earlier job may have changed is refused. */
bool job_step_load(struct arena *arena, struct policy_request request,
                   const struct policy_layers *batch_layers, const char *step,
                   struct policy_layers *layers, struct error *error);
