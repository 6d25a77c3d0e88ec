/* The upstream proxy that the caller's environment names. The supervisor reads the variables, which
 * it trusts; the gateway selects the route for each target. */
#pragma once

#include "policy/network_rules.h"

/* Fills the plan's `plain`, `tunnel` and `direct`. An error never quotes a variable's value. */
bool upstream_read(struct arena *arena, struct network_plan *plan, char *const *environment,
                   struct error *error);

/* Returns the proxy for a tunnel or a plain request to `target`, or NULL to connect directly. */
const struct upstream *upstream_for(const struct network_plan *plan, const struct endpoint *target,
                                    bool tunnel);
