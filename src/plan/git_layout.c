/* Finds the parts of a git repository; see git_layout.h. */
#include "plan/git_layout.h"

#include "base/path.h"
#include "plan/git_config.h"
#include "policy/discover.h"

#include <string.h>

static bool has(struct arena *arena, const char *directory, const char *name)
{
    struct stat status;
    return path_look(arena, path_join(arena, directory, name), &status);
}

const char *git_pointer(struct arena *arena, const char *file, const char *prefix)
{
    struct buffer text = {0};
    if (!git_read_file(arena, file, &text) || !text_starts(text.data, prefix))
        return NULL;
    while (text.length > 0 && strchr("\r\n", text.data[text.length - 1]))
        text.data[--text.length] = '\0';
    return path_join(arena, path_parent(arena, file), text.data + strlen(prefix));
}

/* NULL if `path` is NULL or leads nowhere. */
static const char *real_path(struct arena *arena, const char *path)
{
    if (!path)
        return NULL;
    struct resolved found = path_resolve(arena, "/", path);
    return found.missing ? NULL : found.path;
}

bool git_open(struct arena *arena, const char *top, struct git_repository *found)
{
    const char *entry = path_join(arena, top, ".git");
    struct stat status;
    if (!path_look(arena, entry, &status) || discover_is_planted(arena, entry, &status))
        return false;
    const char *directory = entry;
    if (!S_ISDIR(status.st_mode)) {
        const char *named = git_pointer(arena, entry, "gitdir: ");
        if (!(directory = real_path(arena, named ? named : entry)))
            return false;
    }
    const char *common =
        real_path(arena, git_pointer(arena, path_join(arena, directory, "commondir"), ""));
    *found = (struct git_repository){top, directory, common ? common : directory};
    return has(arena, directory, "HEAD") && has(arena, found->common, "objects");
}

bool git_find(struct arena *arena, const char *directory, struct git_repository *found)
{
    for (; !git_open(arena, directory, found); directory = path_parent(arena, directory))
        if (text_equal(directory, "/"))
            return false;
    return true;
}

/* A worktree names the file back in its `gitdir`, a submodule in its configuration. */
const char *git_linked_repository(struct arena *arena, const char *file)
{
    const char *own = real_path(arena, git_pointer(arena, file, "gitdir: "));
    if (!own || !has(arena, own, "HEAD"))
        return NULL;
    const char *back = real_path(arena, git_pointer(arena, path_join(arena, own, "gitdir"), ""));
    if (back && text_equal(back, file)) {
        const char *worktrees = path_parent(arena, own);
        const char *common = path_parent(arena, worktrees);
        return text_equal(path_name(worktrees), "worktrees") && has(arena, common, "objects")
                   ? common
                   : NULL;
    }
    git_variables config = git_config_parse(arena, path_join(arena, own, "config"));
    const char *named = git_config_get(&config, "core.worktree");
    const char *tree = named ? real_path(arena, path_join(arena, own, named)) : NULL;
    return tree && text_equal(tree, path_parent(arena, file)) ? own : NULL;
}
