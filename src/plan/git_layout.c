/* Finds the parts of a git repository, as gitrepository-layout(5) describes them, without running
 * git; see git.h. */
#include "plan/git.h"

#include "policy/discover.h"

/* NULL if `path` is NULL or leads nowhere. */
static const char *real_path(struct arena *arena, const char *path)
{
    if (!path)
        return NULL;
    struct resolved found = path_resolve(arena, "/", path);
    return found.missing ? NULL : found.path;
}

/* A worktree's git directory names its .git file in `gitdir`, and a submodule's names its working
 * tree in core.worktree. A run could have written both ends of a link within the working tree. */
static bool names_back(struct git_reader *reader, const struct git_repository *found)
{
    struct arena *arena = reader->arena;
    bool worktree = text_equal(path_parent(arena, found->directory),
                               path_join(arena, found->common, "worktrees"));
    const char *back = worktree
                           ? git_pointer(reader, path_join(arena, found->directory, "gitdir"), "")
                           : git_config_get(&found->config, "core.worktree");
    back = back ? real_path(arena, path_join(arena, found->common, back)) : NULL;
    return back && !path_within(found->common, found->top) &&
           text_equal(back, worktree ? path_join(arena, found->top, ".git") : found->top);
}

bool git_open(struct arena *arena, const char *top, struct git_repository *found)
{
    struct git_reader reader = {.arena = arena};
    const char *entry = path_join(arena, top, ".git");
    struct stat status;
    if (!path_lstat(arena, entry, &status) || discover_is_planted(arena, entry, &status))
        return false;
    const char *directory = entry;
    if (!S_ISDIR(status.st_mode)) {
        const char *named = git_pointer(&reader, entry, "gitdir: ");
        if (!(directory = real_path(arena, named ? named : entry)))
            return false;
    }
    const char *common =
        real_path(arena, git_pointer(&reader, path_join(arena, directory, "commondir"), ""));
    *found = (struct git_repository){top, directory, .common = common ? common : directory};
    if (!path_lstat(arena, path_join(arena, directory, "HEAD"), &status))
        return false;
    found->config = git_config_parse(&reader, path_join(arena, found->common, "config"));
    found->proven = text_equal(found->common, entry) || names_back(&reader, found);
    return (found->proven && directory != entry) ||
           path_lstat(arena, path_join(arena, found->common, "objects"), &status);
}

bool git_find(struct arena *arena, const char *directory, struct git_repository *found)
{
    for (; !git_open(arena, directory, found); directory = path_parent(arena, directory))
        if (text_equal(directory, "/"))
            return false;
    return true;
}

const char *git_linked_repository(struct arena *arena, const char *file)
{
    struct git_repository found;
    bool proven = text_equal(path_name(file), ".git") &&
                  git_open(arena, path_parent(arena, file), &found) && found.proven;
    return proven && !text_equal(found.common, file) ? found.common : NULL;
}
