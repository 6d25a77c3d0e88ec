/* Tells which part of a git directory a path is in, by the names of gitrepository-layout(5), so
 * that apply can keep a repository consistent. Runs unconfined, and reads no file. */
#include "features/overlay/apply.h"

#include <strings.h>

static bool is_dot_git(const char *path)
{
    return strcasecmp(path_name(path), ".git") == 0;
}

/* Whether the host or the layer has an entry in a directory. */
static bool has_entry(struct arena *arena, const struct layer *layer, const char *directory,
                      const char *name)
{
    const char *path = path_join(arena, directory, name);
    return access(path, F_OK) == 0 ||
           (path_within(path, layer->tree) &&
            access(text_format(arena, "%s/" LAYER_UPPER "/%s", layer->directory,
                               path_rest(path, layer->tree)),
                   F_OK) == 0);
}

static bool is_gitdir(struct arena *arena, const struct layer *layer, const char *path)
{
    return is_dot_git(path) ||
           (has_entry(arena, layer, path, "HEAD") && has_entry(arena, layer, path, "objects") &&
            has_entry(arena, layer, path, "refs"));
}

static const char *gitdir_find(struct arena *arena, struct gitdir_cache *cache,
                               const struct layer *layer, const char *path)
{
    AUTO_ARENA struct arena own = {0};
    const char *above = path_parent(&own, path);
    if (is_dot_git(path))
        return path;
    if (!cache->parent || !text_equal(cache->parent, above)) {
        cache->parent = text_copy(arena, above);
        while (above[1] && !is_gitdir(&own, layer, above))
            above = path_parent(&own, above);
        cache->gitdir = above[1] ? text_copy(arena, above) : NULL;
    }
    return cache->gitdir;
}

enum git_part git_part_of(struct arena *arena, struct gitdir_cache *cache,
                          const struct layer *layer, const struct change *change,
                          const char **gitdir)
{
    const char *path = path_join(arena, layer->tree, change->path);
    if (!(*gitdir = gitdir_find(arena, cache, layer, path)))
        return GIT_NONE;
    const char *rest = path_rest(path, *gitdir);
    if (path_within(rest, "objects/info") || text_starts(rest, "objects/pack/multi-pack-index"))
        return GIT_OTHER;
    if (path_within(rest, "objects") || path_within(rest, "lfs"))
        return GIT_OBJECT;
    if (path_within(rest, "refs") || path_within(rest, "reftable") ||
        text_equal(rest, "packed-refs"))
        return GIT_REF;
    return text_equal(path_name(rest), "HEAD") ? GIT_HEAD : GIT_OTHER;
}
