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

/* `options` holds pairs of name and value, then NULL; a flag's value is NULL. */
static inline bool mount_configure(int context, const char *const *options, unsigned command)
{
    for (; *options; options += 2)
        if (syscall(SYS_fsconfig, context, options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
                    options[0], options[1], 0) < 0)
            return false;
    return syscall(SYS_fsconfig, context, command, NULL, NULL, 0) == 0;
}

/* A new file system, detached. */
static inline int mount_new(const char *type, const char *const *options, unsigned attributes)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    return context >= 0 && mount_configure(context, options, FSCONFIG_CMD_CREATE)
               ? (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes)
               : -1;
}

static inline bool mount_reconfigure(int mount, const char *const *options)
{
    AUTO_CLOSE int context =
        (int)syscall(SYS_fspick, mount, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
    return context >= 0 && mount_configure(context, options, FSCONFIG_CMD_RECONFIGURE);
}
