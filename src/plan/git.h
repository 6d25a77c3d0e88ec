/* How a git repository shows in the sandbox. Runs in the supervisor. */
#pragma once

#include "plan/git_layout.h"
#include "plan/git_plan.h"
#include "plan/plan.h"

/* Extends `write = .git` to the repository of a worktree or a submodule. `rule` is the newest rule
 * of the view, for a path named .git. */
void git_grant(struct view *view, struct rule *rule);

/* Protects each file that git on the host would obey and that the view lets the command write.
 * Comes after every grant and every other restriction. */
void git_protect(struct view *view);

/* Lets git read the project's repository, and returns what git_watch.h needs. Comes after the
 * environment is planned. The view must be settled again afterwards. */
struct git_plan git_show(struct plan *plan);
