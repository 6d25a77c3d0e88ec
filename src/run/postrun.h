/* What a finished run left that its caller should hear of. Runs in the supervisor once the tree is
 * dead, and trusts nothing that it finds. */
#pragma once

#include "run/outcome.h"

/* Just before the launch: makes what the run's changes are kept in, and notes what they are
 * measured from. */
bool postrun_prepare(const struct plan *plan, enum listing listing, struct outcome *outcome);

/* `scratch` is the descriptor of the scratch file system, or -1. */
void postrun_inspect(const struct plan *plan, int scratch, struct outcome *outcome);
