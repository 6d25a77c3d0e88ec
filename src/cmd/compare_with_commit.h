/* Compares a checkout's policy with the one in a commit, for `sbx trust --ref`. Runs in sbx's first
 * process, and does not trust the checkout. */
#pragma once

#include "plan/policy_steps.h"

/* Loads the policy that is discovered in `here->cwd`, with each step. It prints each difference
 * from the commit that `ref` names, and fails if there is one. */
bool load_if_same_as_commit(struct arena *arena, const struct policy_layers *here, const char *ref,
                            step_policies *all, struct error *error);
