/* Finds the sbx.ini files that apply in a directory; see discover.h. They are not trusted. */
#include "policy/discover.h"

#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <unistd.h>

bool discover_is_planted(struct arena *arena, const char *path, const struct stat *status)
{
    struct stat directory;
    return status->st_uid != geteuid() && status->st_uid != 0 &&
           (!path_lstat(arena, path_parent(arena, path), &directory) ||
            directory.st_uid != status->st_uid);
}

static bool is_repository_top(struct arena *arena, const char *directory)
{
    static const char *const marks[] = {".git", ".hg"};
    for (size_t i = 0; i < COUNT(marks); i++) {
        const char *path = path_join(arena, directory, marks[i]);
        struct stat status;
        if (path_lstat(arena, path, &status) && !discover_is_planted(arena, path, &status))
            return true;
    }
    return false;
}

const char *discover_repository_top(struct arena *arena, const char *directory)
{
    for (; !is_repository_top(arena, directory); directory = path_parent(arena, directory))
        if (text_equal(directory, "/"))
            return NULL;
    return directory;
}

static bool consider(struct arena *arena, const char *path, strings *paths, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT || fail_errno(error, "cannot look for %s", path);
    if (discover_is_planted(arena, path, &status))
        return fail(error,
                    "%s belongs to user %u, who is neither you, root nor the owner of its "
                    "directory; name it with -p to use it, or pass --discover no",
                    path, (unsigned)status.st_uid);
    vec_push(arena, paths, path);
    return true;
}

bool discover_policies(struct arena *arena, const char *last, strings *paths, struct error *error)
{
    strings above = {0};
    const char *directory = path_parent(arena, last);
    const char *top = discover_repository_top(arena, directory);
    while (top && !text_equal(directory, top)) {
        directory = path_parent(arena, directory);
        vec_push(arena, &above, directory);
    }
    for (size_t i = above.count; i-- > 0;)
        if (!consider(arena, path_join(arena, above.items[i], "sbx.ini"), paths, error))
            return false;
    return consider(arena, last, paths, error);
}
