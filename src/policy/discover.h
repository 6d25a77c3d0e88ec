/* Finds the sbx.ini files that apply in a directory. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <sys/stat.h>

/* Whether another user could have planted the file in a shared directory such as /tmp. */
bool discover_is_planted(struct arena *arena, const char *path, const struct stat *status);

/* Returns the top of the Git or Mercurial working tree that holds `directory`, or NULL. */
const char *discover_repository_top(struct arena *arena, const char *directory);

/* Lists, outermost first, each sbx.ini from the repository's top down to the directory of `last`,
 * and then `last` itself if it exists. Outside a repository only `last` counts. */
bool discover_policies(struct arena *arena, const char *last, strings *paths, struct error *error);
