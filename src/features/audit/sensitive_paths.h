/* Which paths --fail-on-denial counts, and which the advice never offers. Runs in the supervisor.
 * Every `path` is real, as the command sees it. */
#pragma once

#include "plan/plan.h"

struct hidden_path {
    const char *path;
    const struct setting *setting;
};

/* Those of the policy's `hide`, whether or not they exist. */
typedef VEC(struct hidden_path) hidden_paths;

hidden_paths sensitive_find_hidden(const struct plan *plan);

bool sensitive_is_hidden(const struct plan *plan, const hidden_paths *hidden, const char *path);
bool sensitive_is_protected(const struct plan *plan, const char *path);

/* Whether ordinary tools try that access and do without it. sbx-audit(7) publishes the list. */
bool sensitive_is_exempt(const struct plan *plan, const char *path, bool writes);

/* "a secret", "a git hook or git's configuration" or "a start-up file", if no policy line may be
 * offered for that access; otherwise NULL. */
const char *sensitive_reason(const struct plan *plan, const hidden_paths *hidden, const char *path,
                             bool writes);
