/* See overlayfs.h. macOS has no overlays, so only writable trees are ever looked at. */
#include "features/overlay/overlayfs.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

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

bool platform_exchange(int from, int to, const char *name)
{
    return renameatx_np(from, name, to, name, RENAME_SWAP) == 0;
}

bool platform_rename_new(int from, int to, const char *name)
{
    return renameatx_np(from, name, to, name, RENAME_EXCL) == 0;
}

bool platform_sync(int fd)
{
    (void)fd;
    errno = ENOTSUP;
    return false;
}

nanos platform_file_clock(void)
{
    return clock_read(CLOCK_REALTIME);
}
