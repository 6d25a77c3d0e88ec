/* What a finished run left that its caller should hear of. Runs in the supervisor once the tree is
 * dead, and trusts nothing that it finds. */
#pragma once

#include "supervise/outcome.h"

/* `scratch` is the descriptor of the scratch file system, or -1. */
void aftermath_inspect(const struct plan *plan, int scratch, struct outcome *outcome);
