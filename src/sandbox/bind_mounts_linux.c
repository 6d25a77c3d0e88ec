/* Opens the host paths that the spec mounts, as detached mounts; see sources_open in namespaces.h.
 * Runs in init, or in a root caller's supervisor. No symbolic link is followed, so a path that was
 * replaced by one since planning is refused. */
#include "sandbox/mount_api.h"
#include "sandbox/namespaces.h"

#include "base/caps_and_id_maps.h"
#include "base/io.h"
#include "base/path.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>

#include <sys/wait.h>

/* A user namespace for MOUNT_ATTR_IDMAP, for files with this owner. */
struct id_map {
    uid_t uid;
    gid_t gid;
    int fd;
};

typedef VEC(struct id_map) id_maps;

/* Maps the owner to UNUSED_ID and every other id to itself, because the kernel refuses to write to
 * a file whose user or group is unmapped. */
static const char *map_text(struct arena *arena, unsigned owner)
{
    struct buffer text = {0};
    buffer_format(arena, &text, "%u %u 1\n", owner, UNUSED_ID);
    if (owner > 0)
        buffer_format(arena, &text, "0 0 %u\n", owner < UNUSED_ID ? owner : UNUSED_ID);
    if (owner < UNUSED_ID - 1)
        buffer_format(arena, &text, "%u %u %u\n", owner + 1, owner + 1, UNUSED_ID - owner - 1);
    return text.data;
}

/* A zombie keeps its user namespace, so the child has nothing to do. */
static int make_id_map(struct setup *setup, uid_t uid, gid_t gid)
{
    struct arena *arena = &setup->arena;
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        _exit(0);
    if (child < 0) {
        setup->fallback_reason = FALLBACK_BACKEND;
        error_add(&setup->error, true, "cannot make a user namespace");
        return -1;
    }
    int fd = -1;
    if (!userns_write_maps(child, map_text(arena, uid), map_text(arena, gid)) ||
        (fd = open(text_format(arena, "/proc/%d/ns/user", child), O_RDONLY | O_CLOEXEC)) < 0) {
        setup->fallback_reason = FALLBACK_ID_MAP;
        error_add(&setup->error, true, "no unused id can be mapped here");
    }
    waitpid(child, NULL, 0);
    return fd;
}

static int find_id_map(struct setup *setup, id_maps *maps, const struct mount *mount)
{
    vec_each (map, maps)
        if (map->uid == mount->uid && map->gid == mount->gid)
            return map->fd;
    vec_push(&setup->arena, maps,
             (struct id_map){mount->uid, mount->gid, make_id_map(setup, mount->uid, mount->gid)});
    return maps->items[maps->count - 1].fd;
}

/* Whether the mode bits for "other" give all the access that the mount is meant to give. */
static bool other_permissions_suffice(const struct mount *mount)
{
    mode_t needed = S_IROTH | (S_ISDIR(mount->mode) ? S_IXOTH : 0) |
                    (S_ISSOCK(mount->mode) || mount->kind == MOUNT_DEVICE ? S_IWOTH : 0);
    return mount->kind != MOUNT_WRITE && mount->kind != MOUNT_OVERLAY &&
           (mount->mode & needed) == needed;
}

/* overlayfs does not show mounts beneath its lower directory. The kernel refuses such a directory
 * to an ordinary user, but for root those mounts would silently be missing. */
static bool check_lower(struct setup *setup, const struct mount *mount)
{
    strings points = {0};
    if (!path_mounts_beneath(&setup->arena, mount->source, &points))
        return fail_errno(&setup->error, "cannot list the mounts");
    if (points.count == 0)
        return true;
    setup->fallback_reason = mount->optional ? FALLBACK_OVERLAY : FALLBACK_NONE;
    return fail(&setup->error, "%s has a mount beneath it, so it cannot be overlaid",
                mount->source);
}

static bool open_host_path(struct setup *setup, const struct mount *mount, id_maps *maps,
                           int *source)
{
    bool as_root = setup->spec->options.change_ids;
    int map = mount->id_mapped ? find_id_map(setup, maps, mount) : -1;
    bool checked = mount->kind == MOUNT_OVERLAY && (as_root || !mount->optional);
    if ((mount->id_mapped && map < 0) || (checked && !check_lower(setup, mount)))
        return false;
    AUTO_CLOSE int place = path_open(AT_FDCWD, mount->source, O_PATH, 0);
    if (place < 0)
        return fail_errno(&setup->error, "cannot open %s", mount->source);

    /* MS_PRIVATE keeps later mounts from propagating in either direction. A device can be written
     * through a read-only mount, but its mode cannot be changed. */
    struct mount_attr flags = {.attr_set = MOUNT_ATTR_NOSUID |
                                           (mount->kind == MOUNT_DEVICE ? 0 : MOUNT_ATTR_NODEV) |
                                           (mount->kind == MOUNT_WRITE ? 0 : MOUNT_ATTR_RDONLY),
                               .propagation = MS_PRIVATE};
    *source = mount_clone(place, "", AT_RECURSIVE);
    if (*source < 0 || !mount_change(*source, AT_RECURSIVE, flags)) {
        if (errno == EPERM || errno == EACCES || errno == ENOSYS)
            setup->fallback_reason =
                as_root && errno != ENOSYS ? FALLBACK_ID_MAP : FALLBACK_BACKEND;
        return fail_errno(&setup->error, "cannot mount %s", mount->source);
    }
    if (map < 0 ||
        mount_change(
            *source, AT_RECURSIVE,
            (struct mount_attr){.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)map}) ||
        other_permissions_suffice(mount))
        return true;
    setup->fallback_reason = FALLBACK_ID_MAP;
    return fail_errno(&setup->error, "the file system of %s cannot be id-mapped", mount->source);
}

bool source_open(struct setup *setup, const struct mount *mount, int *source)
{
    return open_host_path(setup, mount, &(id_maps){0}, source);
}

/* A clone of / made by root would include bind-mounted mount namespaces, such as snapd's, and
 * move_mount would fail with ELOOP. The kernel leaves those out of init's new mount namespace. */
static bool is_opened_by_init(struct setup *setup, const struct mount *mount)
{
    return !setup->spec->options.change_ids ||
           (!mount->id_mapped && text_equal(mount->source, "/"));
}

bool sources_open(struct setup *setup, bool in_init)
{
    const struct namespaces *ns = setup->ns;
    id_maps maps = {0};
    /* Make one map first, so that a machine without user namespaces is reported as such. */
    bool opened = in_init || find_id_map(setup, &maps, &(struct mount){0}) >= 0;
    bool has_template = setup->root_template && setup->root_template->fd >= 0;
    for (size_t i = 0; opened && i < ns->mounts.count; i++) {
        const struct mount *mount = &ns->mounts.items[i];
        if (!mount->source || (has_template && mount->in_template == TEMPLATE_MOUNT) ||
            is_opened_by_init(setup, mount) != in_init)
            continue;
        /* Writable, and id-mapped like the directory that it overlays. */
        struct mount layer_dir = *mount;
        layer_dir.source = mount->layer_dir;
        layer_dir.kind = MOUNT_WRITE;
        opened =
            open_host_path(setup, mount, &maps, &setup->sources[i]) &&
            (!mount->layer_dir || open_host_path(setup, &layer_dir, &maps, &setup->layer_dirs[i]));
    }
    vec_each (map, &maps)
        io_close(&map->fd);
    return opened;
}
