/* Checks and records the user's trust in checked-in policies. Runs in the supervisor. */
#pragma once

#include "plan/file_view.h"
#include "plan/policy_steps.h"

/* Loads the layers, expands their patterns and merges them. `trusting` skips the trust check. */
bool trust_load(struct arena *arena, const struct policy_request *request, bool trusting,
                struct policy_layers *layers, struct policy *policy, struct error *error);

/* What trust_grant has to tell the user, formatted for display. */
struct approval {
    strings lines;   /* that widen the sandbox */
    strings notices; /* one for each step that could not be judged, and so is not trusted */
};

/* Trusts the current content of the discovered file at `path`, with each of its steps. */
bool trust_grant(struct arena *arena, const step_policies *all, const char *path,
                 struct approval *approval, struct error *error);

bool trust_revoke(struct arena *arena, const struct policy_layers *layers, const char *path,
                  struct error *error);

/* Lists the policy files that have a trust record. */
bool trust_list(struct arena *arena, const struct policy_layers *layers, strings *paths,
                struct error *error);

/* Finds the access that a checked-in policy adds, by resolving the layers with and without that
 * file. Runs in the supervisor, and does not trust the file. */
struct widenings {
    settings lines; /* the settings that widen the sandbox, without duplicates */
    strings grants; /* what the file's paths resolve to now, widening or not */
};

bool widen_find(struct arena *arena, const struct policy_layers *layers,
                const struct checked_in *file, struct widenings *found, struct error *error);
