/* Creates, measures and removes a session's layers; see session_layers.h. Runs unconfined. */
#include "base/path_directories.h"
#include "features/overlay/baseline.h"
#include "features/overlay/checkpoints_internal.h"

enum {
    MIN_ENTRY_BYTES = 256 /* an empty file still takes an inode */
};

/* A root caller's layer is id-mapped like its tree, so it belongs to the tree's owner. It is made
 * under another name, or a crash could leave it with a mode that looks like a change. */
static bool make_layer_directory(const struct plan *plan, const struct rule *mount,
                                 const char *name, mode_t mode)
{
    const char *path = path_join(plan->arena, mount->layer_dir, name);
    const char *temporary = text_format(plan->arena, "%s.new", path);
    return access(path, F_OK) == 0 ||
           ((mkdir(temporary, S_IRWXU) == 0 || errno == EEXIST) &&
            (!plan->spec.options.change_ids || chown(temporary, mount->uid, mount->gid) == 0) &&
            chmod(temporary, mode) == 0 && rename(temporary, path) == 0);
}

static bool is_empty(const char *path)
{
    AUTO_CLOSEDIR DIR *directory = io_open_directory(AT_FDCWD, path);
    return directory ? !io_next_entry(directory) && errno == 0 : errno == ENOENT;
}

/* An empty layer can still differ from the tree in the mode of its top. */
static bool holds_no_change(const char *upper, const struct rule *mount)
{
    struct node top;
    return is_empty(upper) && node_stat(AT_FDCWD, upper, &top) &&
           (!top.mode || !((top.mode ^ mount->mode) & NODE_PERMISSIONS));
}

/* Adds the plan's protected paths to a layer's record. A layer without changes starts again from
 * the host's present state. On a full disk it keeps its old record instead, so that a command can
 * start and make room: an earlier `since` can only add conflicts. */
static bool update_record(const struct plan *plan, const struct rule *mount, struct layer *layer,
                          struct error *error)
{
    struct arena *arena = plan->arena;
    if (holds_no_change(path_join(arena, mount->layer_dir, LAYER_UPPER), mount)) {
        struct layer fresh = {layer->directory, layer->tree, .staging_name = layer->staging_name};
        struct error cause = {0};
        if (!layer_reset_baseline(arena, &fresh, error))
            return false;
        protected_paths_record(plan, mount, &fresh);
        bool written = layer_write(arena, &fresh, &cause);
        if (written && directories_write(&fresh, &cause) && baseline_write(&fresh, 0, &cause))
            return true;
        if (!layer->since || !is_disk_full(errno))
            return fail_with(error, NULL, &cause);
        if (written)
            return true;
    }
    protected_paths_record(plan, mount, layer);
    return layer_write(arena, layer, error);
}

const char *layer_new_staging_name(struct arena *arena)
{
    return text_format(arena, ".sbx-apply-%s", system_unique_name(arena));
}

static bool prepare_layer(const struct plan *plan, const struct rule *mount, struct error *error)
{
    struct arena *arena = plan->arena;
    const char *state_dir = path_parent(arena, mount->layer_dir);
    AUTO_UMASK mode_t mask = path_own_umask();
    struct layer layer;
    if (path_within(state_dir, mount->source))
        return fail(error,
                    "the changes to %s would be kept inside it, in %s; overlay a narrower "
                    "directory, or set XDG_STATE_HOME to one outside",
                    mount->source, state_dir);
    /* The state directory keeps others out. A root caller's init must search the layer's. */
    if ((mkdir(state_dir, S_IRWXU) < 0 && errno != EEXIST) ||
        (mkdir(mount->layer_dir, S_IRWXU) < 0 && errno != EEXIST) ||
        chmod(mount->layer_dir, S_IRWXU | S_IXGRP | S_IXOTH) < 0)
        return fail_errno(error, "cannot make %s", mount->layer_dir);
    if (!platform_can_hold_layer(mount->layer_dir))
        return fail(error,
                    "the file system of %s cannot hold an overlay's changes; set XDG_STATE_HOME "
                    "to a directory on a local one, such as ext4, XFS or Btrfs",
                    state_dir);
    if (!layer_read(arena, mount->layer_dir, &layer, error))
        return false;
    if (!layer.tree) {
        layer.tree = mount->source;
        layer.staging_name = layer_new_staging_name(arena);
    }
    copied_update(&layer, 0); /* to forget the files that left the layer while it was stopped */
    return update_record(plan, mount, &layer, error) &&
           ((make_layer_directory(plan, mount, LAYER_WORK, S_IRWXU) &&
             make_layer_directory(plan, mount, LAYER_UPPER, mount->mode & 07777)) ||
            fail_errno(error, "cannot make a layer in %s", mount->layer_dir));
}

bool overlay_state_prepare(const struct plan *plan, struct error *error)
{
    vec_each (mount, &plan->mounts)
        if (mount->layer_dir && !prepare_layer(plan, mount, error))
            return false;
    return true;
}

static bool add_bytes(struct arena *arena, const struct layer *layer, int64_t *total,
                      struct error *error)
{
    AUTO_CLOSE int upper =
        path_open(AT_FDCWD, layer_upper_path(arena, layer), O_RDONLY | O_DIRECTORY, 0);
    if (upper < 0)
        return fail_errno(error, "cannot measure the changes to %s", layer->tree);
    changeset all = scan_tree(arena, &(struct scan){.upper = upper, .lower = -1});
    vec_each (change, &all) {
        const struct node *node = &change->after;
        /* These three occur when a running command changes the tree during the walk. */
        if (change->list_errno && change->list_errno != ENOENT && change->list_errno != ENOTDIR &&
            change->list_errno != ELOOP)
            return fail(error, "cannot measure the changes to %s: %s", layer->tree,
                        strerror(change->list_errno));
        int64_t links = S_ISDIR(node->mode) ? 1 : larger((int64_t)node->links, 1);
        *total += *change->path ? larger(node->disk_bytes / links, MIN_ENTRY_BYTES) : 0;
    }
    return true;
}

static bool add_changes(struct arena *arena, const struct layer *layer, int64_t *total,
                        struct error *error)
{
    if (access(layer->tree, F_OK) < 0 && is_empty(layer_upper_path(arena, layer)))
        return true;
    AUTO_CLOSE_LAYER struct scan dirs;
    if (!layer_open(arena, layer, &dirs, error))
        return false;
    *total += (int64_t)layer_pending(arena, &dirs).count;
    return true;
}

struct sum_request {
    const char *state_dir;
    bool (*add)(struct arena *arena, const struct layer *layer, int64_t *total,
                struct error *error);
};

static bool sum_job(struct arena *arena, const void *context, struct buffer *result,
                    struct error *error)
{
    const struct sum_request *request = context;
    layer_list all;
    int64_t total = 0;
    if (!layer_read_all(arena, request->state_dir, &all, error))
        return false;
    vec_each (layer, &all)
        if (!request->add(arena, layer, &total, error))
            return false;
    buffer_add(arena, result, &total, sizeof total);
    return true;
}

bool overlay_state_bytes(const char *state_dir, int64_t *bytes, struct error *error)
{
    return owner_count(sum_job, &(struct sum_request){state_dir, add_bytes}, bytes, error);
}

bool overlay_state_count_changes(const char *state_dir, size_t *count, struct error *error)
{
    int64_t total = 0;
    bool counted =
        owner_count(sum_job, &(struct sum_request){state_dir, add_changes}, &total, error);
    *count = (size_t)total;
    return counted;
}

/* A half-removed layer would read as different changes, so first rename each to a temporary
 * name. */
bool overlay_state_remove(const char *state_dir, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSEDIR DIR *entries = io_open_directory(AT_FDCWD, state_dir);
    for (const struct dirent *entry; entries && (entry = io_next_entry(entries));)
        if (!text_starts(entry->d_name, LAYER_TEMPORARY) &&
            renameat(dirfd(entries), entry->d_name, dirfd(entries),
                     text_format(&arena, LAYER_TEMPORARY "%s", system_unique_name(&arena))) < 0)
            return fail_errno(error, "cannot remove %s", state_dir);
    return path_remove_tree(AT_FDCWD, state_dir) ||
           fail_errno(error, "cannot remove %s", state_dir);
}
