/* Merges an extracted layer into the earlier ones, as the OCI image specification describes. Runs
 * in the unpacking sandbox and in the supervisor, on untrusted trees, so it follows no link. */
#include "features/packages/cache_entry.h"

#include "base/io.h"
#include "base/path_directories.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"

enum {
    MAX_DEPTH = 200
};

static bool list_names(struct arena *arena, int directory, strings *names)
{
    AUTO_CLOSEDIR DIR *entries = io_open_directory(directory, ".");
    for (const struct dirent *entry; entries && (entry = io_next_entry(entries));)
        vec_push(arena, names, text_copy(arena, entry->d_name));
    return entries && errno == 0;
}

/* A whiteout applies only to earlier layers, so process all of a directory's whiteouts before
 * adding its files. */
static bool apply_whiteouts(struct arena *arena, const strings *names, int root)
{
    strings removed = {0};
    if (strings_have(names, OPAQUE) && !list_names(arena, root, &removed))
        return false;
    vec_each (name, names)
        if (text_starts(*name, WHITEOUT))
            vec_push(arena, &removed, *name + strlen(WHITEOUT));
    vec_each (name, &removed)
        if (**name && !text_equal(*name, ".") && !text_equal(*name, "..") &&
            !path_remove_tree(root, *name))
            return false;
    return true;
}

static bool merge_contents(int layer, int root, unsigned depth);

static bool merge_directory(int layer, int root, const char *name, const struct stat *status,
                            unsigned depth)
{
    struct stat old;
    if ((fstatat(root, name, &old, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(old.st_mode)) &&
        (!path_remove_tree(root, name) || mkdirat(root, name, S_IRWXU) < 0))
        return false;
    AUTO_CLOSE int from = path_open(layer, name, O_RDONLY | O_DIRECTORY, 0);
    AUTO_CLOSE int to = path_open(root, name, O_RDONLY | O_DIRECTORY, 0);
    const struct timespec times[] = {status->st_mtim, status->st_mtim};
    return from >= 0 && to >= 0 && merge_contents(from, to, depth + 1) &&
           fchmod(to, (status->st_mode & 0755) | S_IRWXU) == 0 && futimens(to, times) == 0;
}

static bool merge_contents(int layer, int root, unsigned depth)
{
    AUTO_ARENA struct arena arena = {0};
    strings names = {0};
    if (depth > MAX_DEPTH) {
        errno = ENAMETOOLONG;
        return false;
    }
    if (fchmod(layer, S_IRWXU) < 0 || !list_names(&arena, layer, &names) ||
        !apply_whiteouts(&arena, &names, root))
        return false;
    vec_each (name, &names) {
        struct stat status;
        if (text_starts(*name, WHITEOUT))
            continue;
        if (fstatat(layer, *name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return false;
        /* Drop special files: a FIFO would connect all sandboxes that use the image. */
        bool kept = S_ISREG(status.st_mode) || S_ISLNK(status.st_mode);
        if (S_ISDIR(status.st_mode) ? !merge_directory(layer, root, *name, &status, depth)
                                    : !path_remove_tree(root, *name) ||
                                          (kept && renameat(layer, *name, root, *name) < 0))
            return false;
    }
    return true;
}

bool layer_apply(const char *layer, const char *root)
{
    AUTO_CLOSE int from = path_open(AT_FDCWD, layer, O_RDONLY | O_DIRECTORY, 0);
    AUTO_CLOSE int to = path_open(AT_FDCWD, root, O_RDONLY | O_DIRECTORY, 0);
    return from >= 0 && to >= 0 && merge_contents(from, to, 0);
}
