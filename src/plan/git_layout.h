/* Finds the parts of a git repository, as gitrepository-layout(5) describes them, without running
 * git. Runs in the supervisor, and trusts nothing in a repository: a run may have written it. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

/* All paths are real. */
struct git_repository {
    const char *top;       /* of the working tree */
    const char *directory; /* $GIT_DIR, which holds HEAD and the index */
    const char *common;    /* $GIT_COMMON_DIR; differs from `directory` in a linked worktree */
};

/* The absolute path that a one-line file gives after `prefix`, with links unresolved; or NULL. */
const char *git_pointer(struct arena *arena, const char *file, const char *prefix);

/* The repository of the .git in a real directory. git_find also looks in the directories above. */
bool git_open(struct arena *arena, const char *top, struct git_repository *found);
bool git_find(struct arena *arena, const char *directory, struct git_repository *found);

/* The repository that a .git file leads to, if that names the file back; or NULL. */
const char *git_linked_repository(struct arena *arena, const char *file);
