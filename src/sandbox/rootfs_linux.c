/* Builds the sandbox's root and moves into it; see namespaces.h. Runs in init, and
 * trusts the spec. */
#include "sandbox/mount_api.h"
#include "sandbox/namespaces.h"

#include "base/io.h"
#include "base/path.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    UMOUNT_DETACH = 2
};

/* The kernel mounts a new /proc only while an unmasked one is visible, so this comes first. */
static bool open_proc(struct setup *setup, int *source)
{
    *source = mount_new("proc", (const char *const[]){NULL},
                        MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
    if (*source < 0) {
        setup->fallback_reason = FALLBACK_BACKEND;
        return fail_errno(
            &setup->error,
            "cannot mount a new /proc, as happens where part of the host's is masked");
    }
    /* This limit belongs to the sandbox's own user namespace. */
    if (setup->ns->forbid_userns && !io_write_small(*source, "sys/user/max_user_namespaces", "0"))
        return fail_errno(&setup->error, "cannot forbid nested user namespaces");
    /* The host's uid 0 needs no capability to write /proc/sys. */
    return !setup->ns->read_only_proc || mount_make_read_only(*source, 0) ||
           fail_errno(&setup->error, "cannot make /proc read-only");
}

/* Caches the parent directory of the last mount point, which the next often shares. */
struct cursor {
    int root;
    const char *path;
    int fd;
};

static void close_cursor(struct cursor *cursor)
{
    io_close(&cursor->fd);
}

static bool move_to_parent(struct arena *arena, struct cursor *cursor, const char *path, bool make)
{
    const char *parent = path_parent(arena, path);
    if (cursor->fd >= 0 && text_equal(parent, cursor->path))
        return true;
    io_close(&cursor->fd);
    cursor->path = parent;
    cursor->fd = make ? scratch_make_parent(arena, cursor->root, path, -1)
                      : path_open(cursor->root, parent, O_PATH | O_DIRECTORY, 0);
    return cursor->fd >= 0;
}

static bool make_mount_point(struct setup *setup, const struct mount *mount, struct cursor *cursor)
{
    const char *name = path_name(mount->path);
    if (!move_to_parent(&setup->arena, cursor, mount->path, true))
        return false;
    if (mount->point == POINT_ONLY)
        return scratch_make_entry(setup, mount, cursor->fd, name);
    return (S_ISDIR(mount->mode) ? mkdirat(cursor->fd, name, 0755)
                                 : mknodat(cursor->fd, name, S_IFREG | 0644, 0)) == 0 ||
           errno == EEXIST;
}

static bool clone_from_parent_mount(const struct mount *mount, const struct cursor *cursor,
                                    int *source)
{
    AUTO_CLOSE int part = path_open(cursor->fd, path_name(mount->path), O_PATH, 0);
    return part >= 0 && (*source = mount_clone(part, "", AT_RECURSIVE)) >= 0 &&
           (mount->kind == MOUNT_WRITE || mount_make_read_only(*source, AT_RECURSIVE));
}

static bool place(struct setup *setup, const struct mount *mount, int *source,
                  struct cursor *cursor)
{
    bool ready = mount->point == POINT_EXISTS || template_part(setup, mount) == TEMPLATE_MOUNT_POINT
                     ? move_to_parent(&setup->arena, cursor, mount->path, false)
                     : make_mount_point(setup, mount, cursor);
    return ready &&
           (mount->point == POINT_ONLY ||
            ((!mount->from_parent_mount || clone_from_parent_mount(mount, cursor, source)) &&
             scratch_make_source(setup, mount, source) &&
             mount_attach(*source, cursor->fd, path_name(mount->path))));
}

/* Needs Linux 6.15, to mount on a detached mount and to clone one. */
static int make_template(struct setup *setup)
{
    const struct namespaces *ns = setup->ns;
    AUTO_CLOSE int root = mount_new("tmpfs", (const char *const[]){"mode", "0755", NULL},
                                    MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    __attribute__((cleanup(close_cursor))) struct cursor cursor = {.root = root, .fd = -1};
    bool made = root >= 0;
    for (size_t i = 1; made && i < ns->mounts.count; i++)
        if (template_part(setup, &ns->mounts.items[i]) == TEMPLATE_MOUNT)
            made = place(setup, &ns->mounts.items[i], &setup->sources[i], &cursor);
        else if (template_part(setup, &ns->mounts.items[i]) == TEMPLATE_MOUNT_POINT)
            made = make_mount_point(setup, &ns->mounts.items[i], &cursor);
    return made && mount_make_read_only(root, 0) &&
                   message_send(setup->channel, MESSAGE_ROOT_TEMPLATE, 0, NULL, root)
               ? io_take(&root)
               : -1;
}

static bool copy_template(struct setup *setup)
{
    int root_template =
        setup->root_template->fd >= 0 ? setup->root_template->fd : make_template(setup);
    if (root_template >= 0 &&
        (setup->sources[0] = mount_clone(root_template, "", AT_RECURSIVE)) >= 0)
        return true;
    setup->fallback_reason = FALLBACK_ROOT_TEMPLATE;
    return fail_errno(&setup->error, "cannot share a root between runs");
}

/* A host program may unlink its socket at any moment, which also detaches the mask. The mask is
 * therefore made read-only before it is attached, and a socket that has gone is no error. */
static bool mask_socket(struct setup *setup, const struct mount *mount, struct cursor *cursor)
{
    AUTO_CLOSE int mask = -1;
    if (!scratch_make_source(setup, mount, &mask) || !mount_make_read_only(mask, 0))
        return false;
    if (place(setup, mount, &mask, cursor))
        return true;
    AUTO_CLOSE int socket = errno == ENOENT ? path_open(cursor->root, mount->path, O_PATH, 0) : -1;
    return socket < 0 && errno == ENOENT;
}

/* sbx's own mounts stay writable until the mount points in them are made. */
static bool seal(struct setup *setup, size_t index)
{
    const struct mount *mount = &setup->ns->mounts.items[index];
    bool own = mount->kind == MOUNT_SKELETON || mount->kind == MOUNT_TEXT_FILE ||
               mount->kind == MOUNT_HIDE;
    return !own || setup->sources[index] < 0 || mount_make_read_only(setup->sources[index], 0) ||
           fail_errno(&setup->error, "cannot make %s read-only", mount->path);
}

static bool place_all(struct setup *setup)
{
    const struct namespaces *ns = setup->ns;
    if (!scratch_make_source(setup, ns->mounts.items, setup->sources) ||
        !mount_attach(setup->sources[0], setup->scratch, "root"))
        return fail_errno(&setup->error, "cannot mount /");
    __attribute__((cleanup(close_cursor))) struct cursor cursor = {setup->sources[0], NULL, -1};
    for (size_t i = 1; i < ns->mounts.count; i++) {
        const struct mount *mount = &ns->mounts.items[i];
        if (mount->whiteout || template_part(setup, mount) == TEMPLATE_MOUNT)
            continue;
        if (!(mount->kind == MOUNT_HIDE && S_ISSOCK(mount->mode)
                  ? mask_socket(setup, mount, &cursor)
                  : place(setup, mount, &setup->sources[i], &cursor)))
            return fail_errno(&setup->error, "cannot mount %s", mount->path);
        /* A policy may have more rules than a process may have descriptors. */
        if (mount->kind != MOUNT_OVERLAY && (!mount->has_children || mount->from_parent_mount)) {
            if (!seal(setup, i))
                return false;
            io_close(&setup->sources[i]);
        }
    }
    return true;
}

/* pivot_root(".", ".") stacks the old root on the new one, from where it is detached. */
static bool pivot(struct setup *setup)
{
    if (fchdir(setup->sources[0]) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
        syscall(SYS_umount2, ".", UMOUNT_DETACH) == 0 && chdir("/") == 0)
        return true;
    setup->fallback_reason = FALLBACK_BACKEND;
    return fail_errno(&setup->error, "cannot move into the new root");
}

/* A path that the caller may not use gives EACCES or ENOENT. EPERM and ENOSYS mean that the kernel
 * or a filter refuses one of the mount calls, which another back end may not need. */
static bool note_refused_call(struct setup *setup)
{
    if (setup->fallback_reason == FALLBACK_NONE && (errno == EPERM || errno == ENOSYS))
        setup->fallback_reason = FALLBACK_BACKEND;
    return false;
}

bool root_build(struct setup *setup)
{
    const struct namespaces *ns = setup->ns;
    for (size_t i = 0; i < ns->mounts.count; i++)
        if (ns->mounts.items[i].kind == MOUNT_PROC && !open_proc(setup, &setup->sources[i]))
            return note_refused_call(setup);
    return (scratch_open(setup) && (!setup->root_template || copy_template(setup)) &&
            place_all(setup)) ||
           note_refused_call(setup);
}

bool root_add_mount(struct setup *setup, const struct mount *mount, int *source)
{
    __attribute__((cleanup(close_cursor))) struct cursor cursor = {setup->sources[0], NULL, -1};
    return place(setup, mount, source, &cursor) ||
           fail_errno(&setup->error, "cannot mount %s", mount->path);
}

bool root_enter(struct setup *setup)
{
    bool layered = false;
    for (size_t i = 0; i < setup->ns->mounts.count; i++) {
        layered |= setup->ns->mounts.items[i].kind == MOUNT_OVERLAY;
        if (!seal(setup, i))
            return note_refused_call(setup);
    }
    if (!scratch_protect_home(setup) || !pivot(setup))
        return note_refused_call(setup);
    return !layered || message_send(setup->channel, MESSAGE_SCRATCH, 0, NULL, setup->scratch) ||
           fail_errno(&setup->error, "cannot reach the supervisor");
}
