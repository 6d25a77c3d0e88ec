/* What `write = .git` grants: enough to commit, also in a worktree or a submodule, but not the
 * files that make the host's git run programs. */
#pragma once

#include "plan/view.h"

/* `rule` is the newest rule of the view, for a path named .git. */
void git_grant(struct view *view, struct rule *rule);

/* The repository that a .git file leads to, if that names the file back; or NULL. */
const char *git_linked_repository(struct arena *arena, const char *file);
