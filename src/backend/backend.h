/* Finds and chooses back ends. No code outside this directory names a particular one. */
#pragma once

#include "plan/plan.h"
#include "sandbox/launch.h"

/* In the order in which `auto` tries them. It ends with NULL. */
extern const struct backend *const backends[];

/* The back end that a word of the `backend` key names; NULL for `auto`. */
const struct backend *backend_find(const char *name);

/* The one that a policy names or, for `auto`, the first. */
const struct backend *backend_preferred(const struct policy *policy);

/* Why a back end is known not to run on this machine, or NULL. */
const char *backend_broken(const struct backend *backend, const struct machine *machine);

/* Plans for the back end that the policy names, or for the best available. Fails on a gap that no
 * waiver covers; `plan` is then the one with the fewest gaps, unless `plan->arena` is NULL. */
bool backend_choose(struct arena *arena, const struct policy *policy,
                    const struct plan_request *request, const struct machine *machine,
                    struct plan *plan, struct error *error);

/* Becomes process 1 of a back end's `guest_kernel`, in an sbx that was executed with this verb. */
#define BACKEND_GUEST_VERB "--as-guest-init"
_Noreturn void backend_guest_init(void);
