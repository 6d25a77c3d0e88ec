/* One launch of one plan: everything that is opened for it and closed after it. If a kernel
 * feature is missing, the run makes another attempt with another plan. */
#pragma once

#include "run/supervisor.h"

/* Launches the plan and supervises it to its end. Returns why another plan is needed, if one is. */
enum fallback_reason attempt_run(struct supervisor supervisor);

/* The first and last parts of that, for a command that a session launches. The first prepares the
 * features and the streams; the second must follow in any case, and completes the outcome. */
bool attempt_prepare(struct supervisor *s);
void attempt_conclude(struct supervisor *s);

/* Tells a verbose caller that a step is done. */
void attempt_trace(const struct supervisor *s, const char *step);
