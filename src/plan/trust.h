/* Trust in checked-in policies, and the records of it. Runs in the supervisor. */
#pragma once

#include "plan/policy_widening.h"

/* Loads the layers, looks for their patterns, and merges them. With `trusting`, it does not ask
 * whether a discovered file is trusted. */
bool trust_load(struct arena *arena, const struct policy_request *request, bool trusting,
                struct policy_layers *layers, struct policy *policy, struct error *error);

/* Records a file as it is now. `approved` gets the lines that needed it, spelled for a person. */
bool trust_grant(struct arena *arena, const struct policy_layers *layers,
                 const struct checked_in *file, strings *approved, struct error *error);

bool trust_revoke(struct arena *arena, const struct policy_layers *layers, const char *path,
                  struct error *error);

/* The paths that have a record. */
bool trust_list(struct arena *arena, const struct policy_layers *layers, strings *paths,
                struct error *error);
