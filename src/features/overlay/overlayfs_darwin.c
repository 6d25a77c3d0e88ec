/* The macOS twin of overlayfs_linux.c. macOS has no overlays, so only writable directories are
 * scanned. */
#include "features/overlay/checkpoints_internal.h"

bool platform_become_owner(pid_t parent)
{
    return getppid() == parent;
}

bool platform_is_opaque(int directory, bool *opaque)
{
    (void)directory;
    *opaque = false;
    errno = ENOTSUP;
    return false;
}

bool platform_set_opaque(int directory, bool opaque)
{
    return platform_is_opaque(directory, &opaque);
}

bool platform_make_whiteout(int directory, const char *name)
{
    (void)directory;
    (void)name;
    errno = ENOTSUP;
    return false;
}

bool upper_copy_run(struct arena *arena, struct upper_copy *copy)
{
    (void)arena;
    (void)copy;
    errno = ENOTSUP;
    return false;
}

bool platform_is_copy(int fd)
{
    (void)fd;
    return false;
}

bool platform_can_hold_layer(const char *path)
{
    (void)path;
    return false;
}

bool platform_rename(int from, int to, const char *name, bool exchange)
{
    return renameatx_np(from, name, to, name, exchange ? RENAME_SWAP : RENAME_EXCL) == 0;
}

nanos platform_file_clock(void)
{
    return clock_read(CLOCK_REALTIME);
}
