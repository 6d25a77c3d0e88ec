/* Loads a policy once for each of its steps; see policy_steps.h. */
#include "plan/policy_steps.h"

#include "plan/trust.h"

static const struct step_policy *load(struct arena *arena, struct policy_request request,
                                      const char *step, step_policies *all)
{
    struct step_policy *one = arena_alloc(arena, 1, sizeof *one);
    one->step = request.step = step;
    trust_load(arena, &request, true, &one->layers, &one->policy, &one->error);
    vec_push(arena, all, one);
    return one;
}

bool policy_steps_load(struct arena *arena, struct policy_request request, step_policies *all,
                       struct error *error)
{
    const struct step_policy *base = load(arena, request, NULL, all);
    if (base->error.count > 0)
        return fail_with(error, NULL, &base->error);
    vec_each (step, &base->layers.steps)
        load(arena, request, *step, all);
    return true;
}
