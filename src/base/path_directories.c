/* Makes and removes directories; see path_directories.h. */
#include "base/path_directories.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

mode_t path_own_umask(void)
{
    return umask(S_IWGRP | S_IWOTH);
}

void path_restore_umask(const mode_t *mask)
{
    umask(*mask);
}

bool path_make_directories(const char *path, mode_t mode)
{
    AUTO_UMASK mode_t mask = path_own_umask();
    AUTO_ARENA struct arena arena = {0};
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return true;
    return errno == ENOENT && strchr(path, '/') &&
           path_make_directories(path_parent(&arena, path), mode) &&
           (mkdir(path, mode) == 0 || errno == EEXIST);
}

/* Where a failure matters, the removal that follows reports it. */
static bool make_accessible(int at, const char *name)
{
    return fchmodat(at, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Unlinks what is not a directory, and moves directories up into `top`, so that a tree of any
 * depth goes with two descriptors and no recursion. */
static bool flatten(int top, const char *name, unsigned long *moved)
{
    if (unlinkat(top, name, 0) == 0 || errno == ENOENT)
        return true;
    make_accessible(top, name);
    AUTO_CLOSEDIR DIR *directory = io_open_directory(top, name);
    if (!directory)
        return false;
    int fd = dirfd(directory);
    for (const struct dirent *entry; (entry = io_next_entry(directory));) {
        if (unlinkat(fd, entry->d_name, 0) == 0 || errno == ENOENT)
            continue;
        make_accessible(fd, entry->d_name);
        char spare[32];
        do
            snprintf(spare, sizeof spare, "removed-%lu", ++*moved);
        while (faccessat(top, spare, F_OK, AT_SYMLINK_NOFOLLOW) == 0);
        if (renameat(fd, entry->d_name, top, spare) < 0)
            return false;
    }
    return errno == 0 && unlinkat(top, name, AT_REMOVEDIR) == 0;
}

bool path_remove_tree(int at, const char *path)
{
    if (unlinkat(at, path, 0) == 0 || errno == ENOENT)
        return true;
    if (unlinkat(at, path, AT_REMOVEDIR) == 0)
        return true;
    make_accessible(at, path);
    AUTO_CLOSEDIR DIR *top = io_open_directory(at, path);
    if (!top)
        return false;
    unsigned long moved = 0;
    for (bool found = true; found; rewinddir(top)) {
        found = false;
        for (const struct dirent *entry; (entry = io_next_entry(top)); found = true)
            if (!flatten(dirfd(top), entry->d_name, &moved))
                return false;
    }
    return unlinkat(at, path, AT_REMOVEDIR) == 0;
}
