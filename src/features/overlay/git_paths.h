/* What a changed path is to git, so that apply can keep a repository consistent. The names are
 * those of gitrepository-layout(5). */
#pragma once

#include "features/overlay/overlay_layer.h"

enum git_part {
    GIT_NONE,
    GIT_OBJECT,
    GIT_OTHER, /* such as the index, a reflog or a commit graph; these name objects */
    GIT_REF,
    GIT_HEAD
};

/* Remembers the answer for the last parent directory. It starts zeroed. */
struct gitdir_cache {
    const char *parent;
    const char *gitdir;
};

/* The innermost git directory that holds an absolute path of the host's, or NULL. That is one named
 * .git, or one that has HEAD, objects and refs on the host or in the layer. A .git itself counts as
 * lying in it. */
const char *gitdir_find(struct arena *arena, struct gitdir_cache *cache, const struct layer *layer,
                        const char *path);

/* `gitdir` is what gitdir_find gave for `path`. */
enum git_part gitdir_part(const char *gitdir, const char *path);
