/* The mount calls of Linux 5.12, which older C libraries do not wrap. */
#pragma once

#include "base/io.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef AT_RECURSIVE
#define AT_RECURSIVE 0x8000
#endif

static inline int mount_clone(int at, const char *path, unsigned flags)
{
    return (int)syscall(SYS_open_tree, at, path,
                        OPEN_TREE_CLONE | O_CLOEXEC | AT_EMPTY_PATH | flags);
}

static inline bool mount_change(int mount, unsigned flags, struct mount_attr change)
{
    return syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | flags, &change, sizeof change) ==
           0;
}

static inline bool mount_make_read_only(int mount, unsigned flags)
{
    return mount_change(mount, flags, (struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY});
}

/* Does not follow a link at `name`. */
static inline bool mount_attach(int mount, int at, const char *name)
{
    return syscall(SYS_move_mount, mount, "", at, name, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

/* A new file system, detached. `options` holds pairs of name and value, then NULL; a flag's value
 * is NULL. */
static inline int mount_new(const char *type, const char *const *options, unsigned attributes)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    for (; context >= 0 && *options; options += 2)
        if (syscall(SYS_fsconfig, context, options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
                    options[0], options[1], 0) < 0)
            return -1;
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
}
