/* The Linux-only calls of this folder. Runs unconfined. The xattrs are those of the kernel's
 * Documentation/filesystems/overlayfs.rst for a mount with userxattr; overlayfs keeps a command
 * from setting them. */
#include "features/overlay/checkpoints_internal.h"

#include "base/caps_and_id_maps.h"

#include <linux/magic.h>
#include <sys/prctl.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

bool platform_become_owner(pid_t parent)
{
    /* In a user namespace that maps only the caller, capabilities apply to the caller's files and
     * no others. If none can be created, an unreadable file is reported later. */
    if (geteuid() != 0 && prctl(PR_SET_DUMPABLE, 1) == 0)
        userns_enter();
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent;
}

bool platform_is_opaque(int directory, bool *opaque)
{
    char value = 0;
    ssize_t length = fgetxattr(directory, "user.overlay.opaque", &value, 1);
    *opaque = length == 1 && value == 'y';
    return length >= 0 || errno == ENODATA || errno == ERANGE || errno == EOPNOTSUPP;
}

bool platform_set_opaque(int directory, bool opaque)
{
    return (opaque ? fsetxattr(directory, "user.overlay.opaque", "y", 1, 0)
                   : fremovexattr(directory, "user.overlay.opaque")) == 0;
}

bool platform_make_whiteout(int directory, const char *name)
{
    return mknodat(directory, name, S_IFCHR, 0) == 0;
}

bool platform_is_copy(int fd)
{
    return fgetxattr(fd, "user.overlay.origin", NULL, 0) >= 0;
}

bool platform_can_hold_layer(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 && status.f_type != OVERLAYFS_SUPER_MAGIC &&
           status.f_type != NFS_SUPER_MAGIC &&
           (getxattr(path, "user.overlay.opaque", NULL, 0) >= 0 || errno != EOPNOTSUPP);
}

bool platform_rename(int from, int to, const char *name, bool exchange)
{
    return renameat2(from, name, to, name, exchange ? RENAME_EXCHANGE : RENAME_NOREPLACE) == 0;
}

nanos platform_file_clock(void)
{
    return clock_read(CLOCK_REALTIME_COARSE);
}
