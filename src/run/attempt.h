/* One launch of one plan: all that is opened for it, and closed after it. A run makes another
 * attempt, with another plan, if the machine stood in the way of this one. */
#pragma once

#include "run/supervisor.h"

/* Launches the plan and sees it to its end. Returns what stood in its way, if anything did. */
enum fallback_reason attempt_run(struct supervisor supervisor);

/* Once the command has ended: completes the outcome. `attempt_run` does this itself. */
void attempt_conclude(struct supervisor *supervisor);

/* Tells a verbose caller that a step is done. */
void attempt_trace(const struct supervisor *supervisor, const char *step);
