/* Loads a policy once for each of its steps, for the verbs that look at whole files. Runs in the
 * supervisor, and does not check trust. */
#pragma once

#include "policy/policy.h"

struct step_policy {
    const char *step; /* NULL for the policy with no step selected */
    struct policy_layers layers;
    struct policy policy;
    struct error error; /* why it could not be loaded; `policy` is then empty */
};

typedef VEC(struct step_policy *) step_policies;

/* The first element has no step. It fails only if that one cannot be loaded: a step may use a
 * variable that is set only where the step runs. */
bool policy_steps_load(struct arena *arena, struct policy_request request, step_policies *all,
                       struct error *error);
