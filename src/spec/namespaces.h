/* The part of a spec that describes the namespaces and the mounts in them. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <sys/types.h>

/* The host id of a root caller's command. No distribution allocates it, and systemd leaves its
 * range unused. */
enum {
    UNUSED_ID = 1999999999
};

/* The planner relies on this order: on one path and in one policy layer, a later kind beats an
 * earlier one, except that an overlay beats a write. */
enum mount_kind {
    MOUNT_SKELETON, /* a read-only directory that holds only other mounts */
    MOUNT_SYMLINK,
    MOUNT_TEXT_FILE, /* a generated file */
    MOUNT_PROC,
    MOUNT_DEVPTS,
    MOUNT_MQUEUE,
    MOUNT_DEVICE,
    MOUNT_TMPFS,
    MOUNT_OVERLAY,
    MOUNT_WRITE,
    MOUNT_READ,
    MOUNT_PROTECT,
    MOUNT_HIDE,
};

enum mount_point {
    POINT_EXISTS,
    POINT_MADE, /* init creates it, always in a file system of the sandbox's own */
    POINT_ONLY  /* the created directory, file or link is the result, and nothing is mounted */
};

/* What the root template has of a mount; see sandbox/root_template.h. */
enum template_part {
    TEMPLATE_NONE,
    TEMPLATE_MOUNT_POINT,
    TEMPLATE_MOUNT
};

/* The subdirectories of a mount's `layer_dir`. */
#define LAYER_UPPER "upper"
#define LAYER_WORK "work"

/* The format of the name that an overlay's upper directory has in memory, from its `overlay_index`.
 * It does not depend on the other mounts, so a warm sandbox and its job agree on it. */
#define OVERLAY_ENTRY "overlay-%u"

/* run/warm_sandbox.c compares each member of the three structures below. */
struct mount {
    enum mount_kind kind;
    const char *path;      /* inside the sandbox, with no symbolic link */
    const char *source;    /* the host path to bind or to overlay, with no symbolic link; or NULL */
    const char *text;      /* a link's target, or a generated file's content */
    const char *layer_dir; /* the host directory of an overlay's changes; NULL for memory */
    mode_t mode;           /* with the file type */
    uid_t uid;
    gid_t gid;
    unsigned overlay_index; /* of an overlay: how many come before it */
    enum mount_point point;
    enum template_part in_template;
    bool id_mapped; /* a root caller's command acts there as `uid` and `gid` */
    bool noexec;
    bool optional;          /* an overlay of sbx's own, which another plan can do without */
    bool whiteout;          /* hidden by a whiteout in the overlay above, in place of a mount */
    bool from_parent_mount; /* a bind mount of what the mount above already shows at `path` */
    bool has_children;      /* other mounts lie beneath it */
};

/* An entry of the home directory's overlay that is bind-mounted onto itself. */
struct home_bind {
    const char *name; /* relative to the home directory */
    bool writable;
    bool create;    /* as a directory, if it is missing */
    bool recursive; /* other mounts lie beneath it */
};

struct namespaces {
    const char *hostname;
    uid_t host_uid; /* what the command's ids are outside */
    gid_t host_gid;
    bool new_network;
    bool loopback;
    bool new_cgroup;     /* false if the command gets its cgroup namespace later, with its cgroup */
    bool forbid_userns;  /* by a sysctl, because the filter does not */
    bool read_only_proc; /* the command is the host's uid 0, which could write /proc/sys */
    bool socket_masks;   /* the command can gain capabilities, which would override a mask's mode */
    bool allows_template; /* the root may be a copy of the root template */

    VEC(struct mount) mounts;         /* sorted by path, so the first is the root */
    size_t home;                      /* the index of the mount that `home_binds` are in */
    VEC(struct home_bind) home_binds; /* the writable ones first */
};
