/* Creates the tmpfs directories, files and overlays; see namespaces.h. Runs in init, and trusts the
 * spec. */
#include "sandbox/namespaces.h"

#include "base/io.h"
#include "base/path.h"
#include "sandbox/mount_api.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum {
    PAGE_BYTES = 4096,
    SPARE_INODES = 1024
};

static const char *entry_name(struct setup *setup, const struct mount *mount)
{
    return mount->kind == MOUNT_OVERLAY
               ? text_format(&setup->arena, OVERLAY_ENTRY, mount->overlay_index)
               : text_format(&setup->arena, "%td", mount - setup->ns->mounts.items);
}

/* The tmpfs's options. Its limits leave out what sbx itself puts there. */
static strings scratch_options(struct setup *setup, size_t mount_count)
{
    struct arena *arena = &setup->arena;
    int64_t size = setup->spec->options.limits.tmp_bytes;
    strings options = {0};
    strings_add(arena, &options, "mode", "0755");
    if (size == UNLIMITED)
        return options;
    size += setup->spec->options.placed_bytes;
    int64_t inodes = size / PAGE_BYTES + SPARE_INODES + 4 * (int64_t)mount_count;
    vec_each (mount, &setup->ns->mounts)
        if (mount->kind == MOUNT_TEXT_FILE && template_part(setup, mount) != TEMPLATE_MOUNT)
            size += ((int64_t)strlen(mount->text) + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    strings_add(arena, &options, "size", text_format(arena, "%" PRId64, size), "nr_inodes",
                text_format(arena, "%" PRId64, inodes));
    return options;
}

/* A mount must be attached before its parts can be cloned. Nothing needs the old /proc any more. */
bool scratch_open(struct setup *setup)
{
    setup->scratch = mount_new("tmpfs", scratch_options(setup, setup->ns->mounts.count).items,
                               MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    return (setup->scratch >= 0 && mount_attach(setup->scratch, AT_FDCWD, "/proc") &&
            fchdir(setup->scratch) == 0 && mkdirat(setup->scratch, "root", 0755) == 0) ||
           fail_errno(&setup->error, "cannot mount a tmpfs");
}

bool scratch_resize(struct setup *setup, size_t mount_count)
{
    return mount_reconfigure(setup->scratch, scratch_options(setup, mount_count).items) ||
           fail_errno(&setup->error, "cannot resize the tmpfs");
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

bool scratch_make_entry(struct setup *setup, const struct mount *mount, int at, const char *name)
{
    if (mount->kind == MOUNT_SYMLINK)
        return symlinkat(mount->text, at, name) == 0;
    if (mount->kind == MOUNT_TEXT_FILE) {
        AUTO_CLOSE int fd =
            openat(at, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mount->mode & 0777);
        return fd >= 0 && io_write_all(fd, mount->text, strlen(mount->text));
    }
    if (mount->kind != MOUNT_HIDE)
        return mkdirat(at, name, mount->mode & 07777) == 0;
    if (S_ISDIR(mount->mode))
        return mkdirat(at, name, mount->has_children ? 0111 : 0) == 0;
    /* A mask must never read as an empty file. CAP_DAC_OVERRIDE bypasses mode 0, but open(2) always
     * fails on a socket. */
    return mknodat(at, name, setup->ns->socket_masks ? S_IFSOCK : S_IFREG, 0) == 0;
}

static bool make_whiteouts(struct setup *setup, const struct mount *overlay, int lower,
                           const char *upper)
{
    const struct namespaces *ns = setup->ns;
    AUTO_CLOSE int top = openat(setup->scratch, upper, O_PATH | O_CLOEXEC);
    for (const struct mount *mount = overlay + 1;
         mount < ns->mounts.items + ns->mounts.count && path_within(mount->path, overlay->path);
         mount++) {
        if (!mount->whiteout)
            continue;
        AUTO_CLOSE int parent =
            scratch_make_parent(&setup->arena, top, path_rest(mount->path, overlay->path), lower);
        if (parent < 0 || mknodat(parent, path_name(mount->path), S_IFCHR, 0) < 0)
            return false;
    }
    return true;
}

static int make_overlay(struct setup *setup, const struct mount *mount, int lower)
{
    struct arena *arena = &setup->arena;
    const char *upper = entry_name(setup, mount);
    const char *below = text_format(arena, "%s.lower", upper);
    const char *work = text_format(arena, "%s.work", upper);
    if (!scratch_make_entry(setup, mount, setup->scratch, upper) ||
        mkdirat(setup->scratch, below, 0700) < 0 || mkdirat(setup->scratch, work, 0700) < 0 ||
        !make_whiteouts(setup, mount, lower, upper) || !mount_attach(lower, setup->scratch, below))
        return -1;
    if (mount->layer_dir) {
        if (!mount_attach(setup->layer_dirs[mount - setup->ns->mounts.items], setup->scratch,
                          upper))
            return -1;
        work = text_format(arena, "%s/" LAYER_WORK, upper);
        upper = text_format(arena, "%s/" LAYER_UPPER, upper);
    }
    int overlay = mount_new("overlay",
                            (const char *const[]){"lowerdir", below, "upperdir", upper, "workdir",
                                                  work, "userxattr", NULL, NULL},
                            MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    if (overlay < 0 && mount->optional)
        setup->fallback_reason = FALLBACK_OVERLAY;
    return overlay;
}

bool scratch_make_source(struct setup *setup, const struct mount *mount, int *source)
{
    if (mount->kind == MOUNT_OVERLAY) {
        AUTO_CLOSE int lower = *source;
        *source = make_overlay(setup, mount, lower);
    } else if (mount->kind == MOUNT_DEVPTS) {
        *source =
            mount_new("devpts", (const char *const[]){"ptmxmode", "0666", "mode", "0620", NULL},
                      MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    } else if (mount->kind == MOUNT_MQUEUE) {
        *source = mount_new("mqueue", (const char *const[]){NULL},
                            MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
    } else if (*source < 0 &&
               scratch_make_entry(setup, mount, setup->scratch, entry_name(setup, mount))) {
        *source = mount_clone(setup->scratch, entry_name(setup, mount), 0);
    }
    return *source >= 0 &&
           (!mount->noexec || mount_change(*source, AT_RECURSIVE,
                                           (struct mount_attr){.attr_set = MOUNT_ATTR_NOEXEC}));
}

/* Mounts a copy of `from`'s entry on `to`'s. The host may have removed the entry since it was
 * listed, and a hidden one has a whiteout. */
static bool bind_entry(int from, int to, const char *name, unsigned flags, bool read_only)
{
    AUTO_CLOSE int copy = mount_clone(from, name, AT_SYMLINK_NOFOLLOW | flags);
    if (copy < 0)
        return errno == ENOENT;
    return (!read_only || mount_make_read_only(copy, 0)) && mount_attach(copy, to, name);
}

/* A writable bind stays writable when the entry above it becomes read-only. */
static bool bind_writable(struct arena *arena, int home, const struct home_bind *bind)
{
    const char *name = path_name(bind->name);
    AUTO_CLOSE int parent =
        path_open(home, path_parent(arena, bind->name), O_PATH | O_DIRECTORY, 0);
    return parent < 0 || (bind->create && mkdirat(parent, name, 0755) < 0 && errno != EEXIST) ||
           bind_entry(parent, parent, name, AT_RECURSIVE, false);
}

/* The entries are bound from the overlay rather than from the host, so that whiteouts still apply,
 * and the host's sockets and FIFOs stay out of reach. open_tree(2) goes through all the mounts on
 * its source, so most come from a second, read-only mount of the overlay, which has none. */
bool scratch_protect_home(struct setup *setup)
{
    const struct mount *home = &setup->ns->mounts.items[setup->ns->home];
    if (setup->ns->home_binds.count == 0)
        return true;
    int top = setup->sources[setup->ns->home];
    AUTO_CLOSE int read_only = mount_clone(top, "", 0);
    if (read_only < 0 || !mount_make_read_only(read_only, 0) ||
        mkdirat(setup->scratch, "home", 0700) < 0 ||
        !mount_attach(read_only, setup->scratch, "home"))
        return fail_errno(&setup->error, "cannot mount %s read-only", home->path);
    vec_each (bind, &setup->ns->home_binds)
        if (!(bind->writable    ? bind_writable(&setup->arena, top, bind)
              : bind->recursive ? bind_entry(top, top, bind->name, AT_RECURSIVE, true)
                                : bind_entry(read_only, top, bind->name, 0, false))) {
            setup->fallback_reason = bind->writable ? FALLBACK_NONE : FALLBACK_OVERLAY;
            return fail_errno(&setup->error, "cannot mount %s/%s%s", home->path, bind->name,
                              bind->writable ? "" : " read-only");
        }
    return true;
}
