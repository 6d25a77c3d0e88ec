/* Builds the sandbox's root and moves into it; see root_build in native.h. Runs in init, and trusts
 * the plan.
 *
 * One tmpfs, the scratch, backs everything that is not the host's. The entry for the plan's Nth
 * mount is called N, and is all of it that the command ever sees. */
#include "backend/mount_api.h"
#include "backend/native.h"

#include "util/io.h"
#include "workspace/layer.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum {
    PAGE_BYTES = 4096,
    SPARE_INODES = 1024,
    UMOUNT_DETACH = 2
};

static const char *entry_name(const struct native *native, const struct rule *mount)
{
    return text_format(native->plan->arena, "%td", mount - native->plan->mounts.items);
}

static enum stocked stocked(const struct native *native, const struct rule *mount)
{
    return native->stocked[mount - native->plan->mounts.items];
}

/* The kernel makes a new /proc only while a whole one is in sight, so this comes first. */
static bool open_proc(struct native *native, int *source)
{
    const struct plan *plan = native->plan;
    *source = mount_new("proc", (const char *const[]){NULL},
                        MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
    if (*source < 0) {
        native->obstacle = OBSTACLE_BACKEND;
        return fail_errno(
            &native->error,
            "cannot mount a new /proc, as happens where part of the host's is masked");
    }
    /* This limit belongs to the sandbox's own user namespace. */
    if (plan->unfiltered_namespaces &&
        !io_write_small(*source, "sys/user/max_user_namespaces", "0"))
        return fail_errno(&native->error, "cannot forbid nested user namespaces");
    /* The host's uid 0 needs no capability to write /proc/sys. */
    return !plan->stays_root ||
           mount_change(*source, 0, (struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY}) ||
           fail_errno(&native->error, "cannot make /proc read-only");
}

/* A mount must be attached before its parts can be cloned. Nothing needs the old /proc any more. */
static bool open_scratch(struct native *native)
{
    const struct plan *plan = native->plan;
    int64_t size = plan->task.options.limits.tmp_bytes;
    const char *options[] = {"mode", "0755", NULL, NULL, NULL, NULL, NULL};
    if (size != UNLIMITED) {
        options[4] = "nr_inodes";
        options[5] =
            text_format(plan->arena, "%" PRId64,
                        size / PAGE_BYTES + SPARE_INODES + 4 * (int64_t)plan->mounts.count);
        vec_each (mount, &plan->mounts)
            if (mount->show == SHOW_TEXT && stocked(native, mount) != STOCKED_WHOLE)
                size += ((int64_t)strlen(mount->text) + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
        options[2] = "size";
        options[3] = text_format(plan->arena, "%" PRId64, size);
    }
    native->scratch = mount_new("tmpfs", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    return (native->scratch >= 0 && mount_attach(native->scratch, AT_FDCWD, "/proc") &&
            fchdir(native->scratch) == 0 && mkdirat(native->scratch, "root", 0755) == 0) ||
           fail_errno(&native->error, "cannot mount a tmpfs");
}

/* Opens a path's directory, and makes what is missing of it, in the image of `model` if that is not
 * -1. Only ever called beneath a mount of sbx's own. */
static int make_parent(struct arena *arena, int at, const char *path, int model)
{
    const char *parent = path_parent(arena, path);
    int fd = path_open(at, parent, O_PATH | O_DIRECTORY, 0);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    struct stat like = {.st_mode = 0755};
    AUTO_CLOSE int above = make_parent(arena, at, parent, model);
    if (above < 0 || (model >= 0 && fstatat(model, parent, &like, 0) < 0) ||
        mkdirat(above, path_name(parent), like.st_mode & 07777) < 0)
        return -1;
    return path_open(above, path_name(parent), O_PATH | O_DIRECTORY, 0);
}

/* Makes the directory, file or link that a mount of sbx's own shows. */
static bool make_entry(const struct native *native, const struct rule *mount, int at,
                       const char *name)
{
    if (mount->show == SHOW_LINK)
        return symlinkat(mount->text, at, name) == 0;
    if (mount->show == SHOW_TEXT) {
        AUTO_CLOSE int fd =
            openat(at, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mount->mode & 0777);
        return fd >= 0 && io_write_all(fd, mount->text, strlen(mount->text));
    }
    if (mount->show != SHOW_HIDE)
        return mkdirat(at, name, mount->mode & 07777) == 0;
    if (S_ISDIR(mount->mode))
        return mkdirat(at, name, mount->has_children ? 0111 : 0) == 0;
    /* A mask must never read as an empty file. Capabilities get past a mode, but nothing opens a
     * socket. */
    bool capable = native->plan->nested || native->plan->task.options.capabilities;
    return mknodat(at, name, capable ? S_IFSOCK : S_IFREG, 0) == 0;
}

static bool make_whiteouts(const struct native *native, const struct rule *overlay, int lower,
                           const char *upper)
{
    const struct plan *plan = native->plan;
    AUTO_CLOSE int top = openat(native->scratch, upper, O_PATH | O_CLOEXEC);
    for (const struct rule *mount = overlay + 1;
         mount < plan->mounts.items + plan->mounts.count && path_within(mount->path, overlay->path);
         mount++) {
        if (!mount->whiteout)
            continue;
        AUTO_CLOSE int parent =
            make_parent(plan->arena, top, path_rest(mount->path, overlay->path), lower);
        if (parent < 0 || mknodat(parent, path_name(mount->path), S_IFCHR, 0) < 0)
            return false;
    }
    return true;
}

static int make_overlay(struct native *native, const struct rule *mount, int lower)
{
    struct arena *arena = native->plan->arena;
    const char *upper = entry_name(native, mount);
    const char *below = text_format(arena, "%s.lower", upper);
    const char *work = text_format(arena, "%s.work", upper);
    if (!make_entry(native, mount, native->scratch, upper) ||
        mkdirat(native->scratch, below, 0700) < 0 || mkdirat(native->scratch, work, 0700) < 0 ||
        !make_whiteouts(native, mount, lower, upper) ||
        !mount_attach(lower, native->scratch, below))
        return -1;
    if (mount->store) {
        if (!mount_attach(native->stores[mount - native->plan->mounts.items], native->scratch,
                          upper))
            return -1;
        work = text_format(arena, "%s/" LAYER_WORK, upper);
        upper = text_format(arena, "%s/" LAYER_UPPER, upper);
    }
    int overlay = mount_new("overlay",
                            (const char *const[]){"lowerdir", below, "upperdir", upper, "workdir",
                                                  work, "userxattr", NULL, NULL},
                            MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    if (overlay < 0 && mount->is_home)
        native->obstacle = OBSTACLE_OVERLAY;
    return overlay;
}

/* Completes `*source` for the mounts that are not simply the host's. */
static bool make_source(struct native *native, const struct rule *mount, int *source)
{
    if (mount->show == SHOW_OVERLAY) {
        AUTO_CLOSE int lower = *source;
        *source = make_overlay(native, mount, lower);
    } else if (mount->show == SHOW_PTS) {
        *source =
            mount_new("devpts", (const char *const[]){"ptmxmode", "0666", "mode", "0620", NULL},
                      MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    } else if (*source < 0 &&
               make_entry(native, mount, native->scratch, entry_name(native, mount))) {
        *source = mount_clone(native->scratch, entry_name(native, mount), 0);
    }
    return *source >= 0 && (!mount->setting || !mount->setting->noexec ||
                            mount_change(*source, AT_RECURSIVE,
                                         (struct mount_attr){.attr_set = MOUNT_ATTR_NOEXEC}));
}

/* The directory that the last mount went into. The list is sorted, so the next often does too. */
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
    cursor->fd = make ? make_parent(arena, cursor->root, path, -1)
                      : path_open(cursor->root, parent, O_PATH | O_DIRECTORY, 0);
    return cursor->fd >= 0;
}

static bool make_point(const struct native *native, const struct rule *mount, struct cursor *cursor)
{
    const char *name = path_name(mount->path);
    if (!move_to_parent(native->plan->arena, cursor, mount->path, true))
        return false;
    if (mount->point == POINT_ONLY)
        return make_entry(native, mount, cursor->fd, name);
    return (S_ISDIR(mount->mode) ? mkdirat(cursor->fd, name, 0755)
                                 : mknodat(cursor->fd, name, S_IFREG | 0644, 0)) == 0 ||
           errno == EEXIST;
}

static bool place(struct native *native, const struct rule *mount, int *source,
                  struct cursor *cursor)
{
    bool ready = mount->point == POINT_EXISTS || stocked(native, mount) == STOCKED_POINT
                     ? move_to_parent(native->plan->arena, cursor, mount->path, false)
                     : make_point(native, mount, cursor);
    return ready && (mount->point == POINT_ONLY ||
                     (make_source(native, mount, source) &&
                      mount_attach(*source, cursor->fd, path_name(mount->path))));
}

/* Mounting on a detached tree, and copying one, came with Linux 6.15. */
static int make_stock(struct native *native)
{
    const rules *mounts = &native->plan->mounts;
    AUTO_CLOSE int root = mount_new("tmpfs", (const char *const[]){"mode", "0755", NULL},
                                    MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    __attribute__((cleanup(close_cursor))) struct cursor cursor = {.root = root, .fd = -1};
    bool made = root >= 0;
    for (size_t i = 1; made && i < mounts->count; i++)
        if (native->stocked[i] == STOCKED_WHOLE)
            made = place(native, &mounts->items[i], &native->sources[i], &cursor);
        else if (native->stocked[i] == STOCKED_POINT)
            made = make_point(native, &mounts->items[i], &cursor);
    return made && mount_change(root, 0, (struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY}) &&
                   message_send(native->channel, MESSAGE_STOCK, 0, NULL, root)
               ? io_take(&root)
               : -1;
}

static bool copy_stock(struct native *native)
{
    int stock = native->stock->fd >= 0 ? native->stock->fd : make_stock(native);
    if (stock >= 0 && (native->sources[0] = mount_clone(stock, "", AT_RECURSIVE)) >= 0)
        return true;
    native->obstacle = OBSTACLE_STOCK;
    return fail_errno(&native->error, "cannot share a root between runs");
}

/* Any program of the host's may remove its socket at any moment, which takes the mask off too. So
 * the mask is finished before it is placed, and a socket that has gone needs none. */
static bool mask_socket(struct native *native, const struct rule *mount, struct cursor *cursor)
{
    AUTO_CLOSE int mask = -1;
    if (!make_source(native, mount, &mask) ||
        !mount_change(mask, 0, (struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY}))
        return false;
    if (place(native, mount, &mask, cursor))
        return true;
    AUTO_CLOSE int socket = errno == ENOENT ? path_open(cursor->root, mount->path, O_PATH, 0) : -1;
    return socket < 0 && errno == ENOENT;
}

static bool place_all(struct native *native)
{
    const rules *mounts = &native->plan->mounts;
    if (!make_source(native, mounts->items, native->sources) ||
        !mount_attach(native->sources[0], native->scratch, "root"))
        return fail_errno(&native->error, "cannot mount /");
    __attribute__((cleanup(close_cursor))) struct cursor cursor = {native->sources[0], NULL, -1};
    for (size_t i = 1; i < mounts->count; i++) {
        const struct rule *mount = &mounts->items[i];
        if (mount->whiteout || native->stocked[i] == STOCKED_WHOLE)
            continue;
        if (!(mount->show == SHOW_HIDE && S_ISSOCK(mount->mode)
                  ? mask_socket(native, mount, &cursor)
                  : place(native, mount, &native->sources[i], &cursor)))
            return fail_errno(&native->error, "cannot mount %s", mount->path);
    }
    return true;
}

/* sbx's own mounts stay writable until the mount points in them are made. */
static bool seal(struct native *native)
{
    const rules *mounts = &native->plan->mounts;
    for (size_t i = 0; i < mounts->count; i++) {
        enum show show = mounts->items[i].show;
        if (native->sources[i] >= 0 &&
            (show == SHOW_SKELETON || show == SHOW_TEXT || show == SHOW_HIDE) &&
            !mount_change(native->sources[i], 0,
                          (struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY}))
            return fail_errno(&native->error, "cannot make %s read-only", mounts->items[i].path);
    }
    return true;
}

/* pivot_root(".", ".") stacks the old root on the new one, from where it is detached. */
static bool pivot(struct native *native)
{
    if (fchdir(native->sources[0]) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
        syscall(SYS_umount2, ".", UMOUNT_DETACH) == 0 && chdir("/") == 0)
        return true;
    native->obstacle = OBSTACLE_BACKEND;
    return fail_errno(&native->error, "cannot move into the new root");
}

bool root_build(struct native *native)
{
    const rules *mounts = &native->plan->mounts;
    bool layered = false;
    for (size_t i = 0; i < mounts->count; i++) {
        layered |= mounts->items[i].show == SHOW_OVERLAY;
        if (mounts->items[i].show == SHOW_PROC && !open_proc(native, &native->sources[i]))
            return false;
    }
    if (!open_scratch(native) || (native->stock && !copy_stock(native)) || !place_all(native))
        return false;
    message_step(native->channel, &native->plan->task, "mounts placed");
    return seal(native) && pivot(native) &&
           (!layered || message_send(native->channel, MESSAGE_SCRATCH, 0, NULL, native->scratch) ||
            fail_errno(&native->error, "cannot reach the supervisor"));
}
