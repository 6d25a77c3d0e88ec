/* Makes what is not the host's; see scratch.h. */
#include "backend/scratch.h"

#include "backend/mount_api.h"
#include "util/io.h"
#include "workspace/layer.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum {
    PAGE_BYTES = 4096,
    SPARE_INODES = 1024
};

static const char *entry_name(const struct native *native, const struct rule *mount)
{
    return text_format(native->plan->arena, "%td", mount - native->plan->mounts.items);
}

/* A mount must be attached before its parts can be cloned. Nothing needs the old /proc any more. */
bool scratch_open(struct native *native)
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
            if (mount->show == SHOW_TEXT &&
                native->stocked[mount - plan->mounts.items] != STOCKED_WHOLE)
                size += ((int64_t)strlen(mount->text) + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
        options[2] = "size";
        options[3] = text_format(plan->arena, "%" PRId64, size);
    }
    native->scratch = mount_new("tmpfs", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    return (native->scratch >= 0 && mount_attach(native->scratch, AT_FDCWD, "/proc") &&
            fchdir(native->scratch) == 0 && mkdirat(native->scratch, "root", 0755) == 0) ||
           fail_errno(&native->error, "cannot mount a tmpfs");
}

int scratch_make_parent(struct arena *arena, int at, const char *path, int model)
{
    const char *parent = path_parent(arena, path);
    int fd = path_open(at, parent, O_PATH | O_DIRECTORY, 0);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    struct stat like = {.st_mode = 0755};
    AUTO_CLOSE int above = scratch_make_parent(arena, at, parent, model);
    if (above < 0 || (model >= 0 && fstatat(model, parent, &like, 0) < 0) ||
        mkdirat(above, path_name(parent), like.st_mode & 07777) < 0)
        return -1;
    return path_open(above, path_name(parent), O_PATH | O_DIRECTORY, 0);
}

bool scratch_make_entry(const struct native *native, const struct rule *mount, int at,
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
            scratch_make_parent(plan->arena, top, path_rest(mount->path, overlay->path), lower);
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
    if (!scratch_make_entry(native, mount, native->scratch, upper) ||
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

bool scratch_make_source(struct native *native, const struct rule *mount, int *source)
{
    if (mount->show == SHOW_OVERLAY) {
        AUTO_CLOSE int lower = *source;
        *source = make_overlay(native, mount, lower);
    } else if (mount->show == SHOW_PTS) {
        *source =
            mount_new("devpts", (const char *const[]){"ptmxmode", "0666", "mode", "0620", NULL},
                      MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    } else if (*source < 0 &&
               scratch_make_entry(native, mount, native->scratch, entry_name(native, mount))) {
        *source = mount_clone(native->scratch, entry_name(native, mount), 0);
    }
    return *source >= 0 && (!mount->setting || !mount->setting->noexec ||
                            mount_change(*source, AT_RECURSIVE,
                                         (struct mount_attr){.attr_set = MOUNT_ATTR_NOEXEC}));
}
