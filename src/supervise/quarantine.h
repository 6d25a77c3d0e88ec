/* Deals with protected names that did not exist at launch, and so could not be mounted read-only.
 * Runs in the supervisor. */
#pragma once

#include "supervise/outcome.h"

/* After a run: renames new files that git would obey, and warns of other new protected names. */
void quarantine_finish(const struct plan *plan, struct outcome *outcome);
