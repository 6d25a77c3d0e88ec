/* file_system.h, on Linux. */
#include "base/file_system.h"

#include <linux/magic.h>
#include <stdint.h>
#include <sys/statfs.h>

/* Network, FUSE and FAT file systems may report an old ctime, and overlayfs reports one layer's. */
bool file_system_has_reliable_ctime(int fd)
{
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return false;
    uint32_t type = (uint32_t)system.f_type;
    return type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC ||
           type == TMPFS_MAGIC;
}
