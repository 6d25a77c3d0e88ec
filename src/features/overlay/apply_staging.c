/* Makes changes on the host in two stages: what is new is copied into a staging directory beside
 * its destination, and then renamed into place. Runs unconfined, with a umask of 0. It follows no
 * link on either side, and takes from the layer only content, a link's target, permission bits, the
 * mtime and, for root, the owner. */
#include "features/overlay/apply.h"

#include "base/path_directories.h"

/* An edit keeps the owner that the file has on the host, who may have changed meanwhile. */
static const struct node *owner_of(const struct change *change)
{
    return change->before.mode ? &change->before : &change->after;
}

static bool make_file(const struct scan *dirs, const struct change *change, int parent,
                      const char *name)
{
    struct stat status;
    AUTO_CLOSE int from = path_open_regular(dirs->upper, change->path);
    if (from < 0 || fstat(from, &status) < 0)
        return false;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, status.st_mtim};
    AUTO_CLOSE int to =
        openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return to >= 0 && file_copy_bytes(from, to, status.st_size) &&
           node_give_to_owner(to, owner_of(change)) &&
           fchmod(to, status.st_mode & NODE_PERMISSIONS) == 0 && futimens(to, times) == 0 &&
           close(io_take(&to)) == 0;
}

static int open_private_directory(int parent, const char *name)
{
    return parent >= 0 && (mkdirat(parent, name, S_IRWXU) == 0 || errno == EEXIST)
               ? path_open(parent, name, O_RDONLY | O_DIRECTORY, 0)
               : -1;
}

/* The staging directory in `parent`. What is made in it inherits the group and the default ACL
 * that it would get in its real parent. */
static int open_staging(const struct scan *dirs, int parent)
{
    return open_private_directory(parent, dirs->staging_name);
}

/* Makes a path at or beneath `top` relative to the parent of `top`. */
static const char *from_parent(const char *top, const char *path)
{
    return path + (path_name(top) - top);
}

static int open_staged_parent(const struct scan *dirs, const char *top, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int parent = path_open_parent(&arena, dirs->lower, top);
    AUTO_CLOSE int staging = open_staging(dirs, parent);
    return staging < 0 ? -1 : path_open_parent(&arena, staging, from_parent(top, path));
}

bool staging_add(const struct scan *dirs, const struct step *step)
{
    AUTO_ARENA struct arena arena = {0};
    const struct change *change = step->change;
    const char *top = step->top->change->path;
    const struct node *node = &change->after;
    const char *name = path_name(change->path);
    AUTO_CLOSE int parent = open_staged_parent(dirs, top, change->path);
    if (parent < 0)
        return false;
    if (step->merged)
        return merge_write(step, owner_of(change), parent, name);
    if (S_ISREG(node->mode))
        return make_file(dirs, change, parent, name);
    if (S_ISLNK(node->mode)) {
        const char *target = path_read_link(&arena, dirs->upper, change->path);
        return target && symlinkat(target, parent, name) == 0 &&
               (geteuid() != 0 || fchownat(parent, name, owner_of(change)->uid,
                                           owner_of(change)->gid, AT_SYMLINK_NOFOLLOW) == 0);
    }
    if (mkdirat(parent, name, node->mode & NODE_PERMISSIONS) < 0)
        return false;
    AUTO_CLOSE int made = path_open(parent, name, O_RDONLY | O_DIRECTORY, 0);
    return made >= 0 && node_give_to_owner(made, node);
}

bool staging_remove(const struct scan *dirs, const char *top, const struct change *change)
{
    AUTO_CLOSE int parent = open_staged_parent(dirs, top, change->path);
    return parent < 0 ? errno == ENOENT : path_remove_tree(parent, path_name(change->path));
}

/* Nothing can be staged in a path that is not a directory on the host, or cannot be entered. */
bool staging_clean(const struct scan *dirs, const char *directory)
{
    struct node node;
    AUTO_CLOSE int fd = path_open(dirs->lower, directory, O_PATH | O_DIRECTORY, 0);
    return fd < 0 || !node_stat(fd, dirs->staging_name, &node) || !node.mode ||
           path_remove_tree(fd, dirs->staging_name);
}

static bool is_unchanged(int parent, const char *name, const struct change *change)
{
    struct node now;
    if (!node_stat(parent, name, &now))
        return false;
    errno = ESTALE;
    return node_unchanged(&change->before, &now);
}

/* Whether the top directory, found in `at`, has as many entries as were listed. */
static bool has_listed_entries(const struct scan *dirs, int at, const changeset *changes)
{
    const char *top = changes->items[0].path;
    ptrdiff_t extra = 0;
    AUTO_CLOSEDIR DIR *entries = io_open_directory(at, path_name(top));
    for (const struct dirent *entry; entries && (entry = io_next_entry(entries));)
        extra += !text_equal(entry->d_name, dirs->staging_name);
    if (!entries || errno != 0)
        return false;
    vec_each (change, changes)
        extra -= change->before.mode && path_name(change->path) == change->path + strlen(top) + 1;
    errno = ESTALE;
    return extra == 0;
}

/* Whether the tree under the top's name in `at` is what was listed. A subdirectory that has gained
 * an entry has a new mtime. The top's own mtime proves nothing, because XFS updates it when
 * RENAME_EXCHANGE gives the directory another parent. */
static bool is_tree_unchanged(const struct scan *dirs, int at, const changeset *changes)
{
    const struct change *top = changes->items;
    vec_each (change, changes) {
        AUTO_ARENA struct arena arena = {0};
        struct node now;
        if (!change->before.mode && change != top)
            break;
        AUTO_CLOSE int parent = path_open_parent(&arena, at, from_parent(top->path, change->path));
        if (parent < 0 || !node_stat(parent, path_name(change->path), &now))
            return false;
        errno = ESTALE;
        if (!node_unchanged(&change->before, &now) ||
            (change != top && now.modified != change->before.modified))
            return false;
    }
    return !S_ISDIR(top->before.mode) || has_listed_entries(dirs, at, changes);
}

/* From the bottom up, so that rmdir(2) fails if the host has added an entry. */
static bool delete_in_place(const struct scan *dirs, const changeset *changes)
{
    for (size_t i = changes->count; i-- > 0;) {
        AUTO_ARENA struct arena arena = {0};
        const struct change *change = &changes->items[i];
        const char *name = path_name(change->path);
        bool is_directory = S_ISDIR(change->before.mode);
        if (change->after.mode)
            continue;
        AUTO_CLOSE int parent = path_open_parent(&arena, dirs->lower, change->path);
        if (parent < 0 || !is_unchanged(parent, name, change) ||
            (is_directory && !staging_clean(dirs, change->path)) ||
            unlinkat(parent, name, is_directory ? AT_REMOVEDIR : 0) < 0)
            return false;
    }
    return true;
}

/* The host's own setgid bit stays: it only says which group new files get. */
static bool set_mode(const struct scan *dirs, const struct change *change, bool undo)
{
    mode_t mode = (undo ? change->before : change->after).mode & NODE_PERMISSIONS;
    AUTO_CLOSE int fd = path_open(dirs->lower, change->path, O_RDONLY | O_DIRECTORY, 0);
    return fd >= 0 && (undo || is_unchanged(fd, "", change)) &&
           fchmod(fd, mode | (change->before.mode & S_ISGID)) == 0;
}

static bool has_new(const changeset *changes)
{
    return changes->items[changes->count - 1].after.mode;
}

/* Moves what is new from `from` to `to`, and what is old the other way, in one call. */
static bool swap(int from, int to, const changeset *changes)
{
    const char *name = path_name(changes->items[0].path);
    return has_new(changes) ? platform_rename(from, to, name, changes->items[0].before.mode != 0)
                            : platform_rename(to, from, name, false);
}

/* For a file system without RENAME_EXCHANGE. rename(2) alone replaces anything but a directory. A
 * hard link keeps the old version of an edited file, under a name that no change can have. */
static bool replace_in_place(const struct scan *dirs, struct step *top, int staging, int parent,
                             bool keep_old)
{
    const changeset *changes = &top->changes;
    const char *name = path_name(top->change->path);
    bool in_one_call = has_new(changes) && changes->count <= 2 &&
                       !S_ISDIR(top->change->before.mode) &&
                       !S_ISDIR(changes->items[changes->count - 1].after.mode);
    bool linked =
        top->change->rewritten && linkat(parent, name, staging, dirs->staging_name, 0) == 0;
    if ((top->change->rewritten && keep_old && !linked) ||
        (!in_one_call && !delete_in_place(dirs, changes)) ||
        (has_new(changes) && renameat(staging, name, parent, name) < 0))
        return false;
    top->needs_saving = linked;
    return !linked || renameat(staging, dirs->staging_name, staging, name) == 0;
}

bool staging_commit(const struct scan *dirs, struct step *top, bool undoable, bool keep_old)
{
    AUTO_ARENA struct arena arena = {0};
    const changeset *changes = &top->changes;
    if (is_directory_chmod(top->change))
        return set_mode(dirs, top->change, false);
    if (!has_new(changes) && !undoable)
        return delete_in_place(dirs, changes);
    AUTO_CLOSE int parent = path_open_parent(&arena, dirs->lower, top->change->path);
    AUTO_CLOSE int staging = open_staging(dirs, parent);
    if (staging < 0 || !is_tree_unchanged(dirs, parent, changes))
        return false;
    /* overlayfs gives EXDEV for a directory of its lower layer. */
    if (!swap(staging, parent, changes))
        return (errno == EINVAL || errno == EXDEV) &&
               replace_in_place(dirs, top, staging, parent, keep_old);
    top->needs_saving = top->change->rewritten;
    /* Checking a large tree takes time, during which the host may have written in it. */
    if (!S_ISDIR(top->change->before.mode) || is_tree_unchanged(dirs, staging, changes))
        return true;
    top->needs_saving = !swap(parent, staging, changes);
    errno = ESTALE;
    return false;
}

const char *staging_save(struct arena *arena, const struct layer_plan *plan, const char *top,
                         const char *saved)
{
    const char *name = path_name(top);
    const char *path = path_join(arena, plan->layer->tree, top);
    const char *target = text_format(arena, "%s%s", saved, path);
    const char *beside = text_format(arena, ".sbx-replaced-%s", path_name(saved));
    AUTO_CLOSE int parent = path_open_parent(arena, plan->dirs.lower, top);
    AUTO_CLOSE int staging = open_staging(&plan->dirs, parent);
    if (staging < 0)
        return NULL;
    if (path_make_directories(path_parent(arena, target), S_IRWXU) &&
        renameat(staging, name, AT_FDCWD, target) == 0)
        return saved;
    AUTO_CLOSE int fallback = open_private_directory(parent, beside);
    return fallback >= 0 && renameat(staging, name, fallback, name) == 0
               ? path_join(arena, path_parent(arena, path), beside)
               : NULL;
}

bool staging_undo(const struct scan *dirs, const changeset *changes)
{
    AUTO_ARENA struct arena arena = {0};
    if (is_directory_chmod(changes->items))
        return set_mode(dirs, changes->items, true);
    AUTO_CLOSE int parent = path_open_parent(&arena, dirs->lower, changes->items[0].path);
    AUTO_CLOSE int staging = open_staging(dirs, parent);
    return staging >= 0 && swap(parent, staging, changes);
}
