/* The caller's own proxy. The supervisor reads it from the caller's variables, which it trusts, and
 * the gateway asks which way a target goes. */
#pragma once

#include "net/rules.h"

/* Fills the plan's `plain`, `tunnel` and `direct`. An error never quotes a variable's value. */
bool upstream_read(struct arena *arena, struct network_plan *plan, char *const *environment,
                   struct error *error);

/* The proxy that a tunnel or a plain request to `target` goes through, or NULL for none. */
const struct upstream *upstream_for(const struct network_plan *plan, const struct endpoint *target,
                                    bool tunnel);
