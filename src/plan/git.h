/* How a git repository shows in the sandbox. Runs in the supervisor, and trusts nothing in a
 * repository: an earlier run may have written it. */
#pragma once

#include "plan/git_config.h"
#include "plan/plan.h"

/* All paths are real. */
struct git_repository {
    const char *top;       /* of the working tree */
    const char *directory; /* $GIT_DIR, which holds HEAD and the index */
    const char *common;    /* $GIT_COMMON_DIR; differs from `directory` in a linked worktree */
    git_variables config;  /* without includes */
    bool proven; /* `common` is top/.git itself, or lies outside `top` and names it back */
};

/* The repository of the .git in a real directory. git_find also looks in the directories above. */
bool git_open(struct arena *arena, const char *top, struct git_repository *found);
bool git_find(struct arena *arena, const char *directory, struct git_repository *found);

/* The proven repository that a .git file, given by its real path, leads to; or NULL. */
const char *git_linked_repository(struct arena *arena, const char *file);

/* If `rule`, the view's newest, is a write or overlay on the .git file of a worktree or a
 * submodule, moves that access to the repository and returns true. */
bool git_grant(struct view *view, struct rule *rule);

/* Protects each file that git on the host would obey and that the view lets the command write.
 * Comes after every grant and every other restriction. */
void git_protect(struct view *view);

/* Lets git read the project's repository, and returns what features/git needs. Comes after the
 * environment is planned. The view must be settled again afterwards. */
struct git_plan git_show(struct plan *plan);
