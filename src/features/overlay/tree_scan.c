/* Lists how an upper layer differs from the host's tree, or everything in one tree. Runs in the
 * child of owner_run and trusts neither tree: it follows no link, and opens only directories and
 * regular files. It reads only the host directories that the layer replaced or removed, so the cost
 * follows the changes. */
#include "features/overlay/internal.h"

#include <stdlib.h>

enum {
    BLOCK_BYTES = 512,
    USUAL_ENTRIES = 15,
    /* Relying on ctimes alone means waiting for the clock's next tick, which takes as long as
     * calling stat on this many files. */
    MIN_FILES_TO_SKIP_STAT = 2048
};

struct walk {
    struct arena *arena;
    const struct scan *scan;
    changeset found;
    scan_callback *callback; /* if set, it gets the entries, and `found` stays empty */
    void *context;
    nanos began; /* see scan_each */
    size_t reported;
};

/* A command can give its files any time at all. */
static nanos time_of(struct timespec time)
{
    int64_t most = INT64_MAX / SECOND - 1;
    return larger(-most, smaller(time.tv_sec, most)) * SECOND + time.tv_nsec;
}

bool node_stat(int directory, const char *name, struct node *node)
{
    struct stat status;
    *node = (struct node){0};
    if ((*name ? fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW)
               : fstat(directory, &status)) < 0)
        return errno == ENOENT;
    bool whiteout = S_ISCHR(status.st_mode) && status.st_rdev == 0;
    *node = (struct node){.mode = whiteout ? 0 : status.st_mode,
                          .uid = status.st_uid,
                          .gid = status.st_gid,
                          .inode = status.st_ino,
                          .links = status.st_nlink,
                          .size = status.st_size,
                          .disk_bytes = status.st_blocks * BLOCK_BYTES,
                          .modified = time_of(status.st_mtim),
                          .changed = time_of(status.st_ctim)};
    return true;
}

void wait_for_later_ctime(nanos moment)
{
    for (nanos ahead; (ahead = moment - platform_file_clock()) >= 0 && ahead < SECOND;)
        system_poll(NULL, 0, MILLISECOND / 4);
}

bool change_has_same_content(struct arena *arena, const struct scan *scan,
                             const struct change *change)
{
    if (change->before.size != change->after.size)
        return false;
    if (S_ISLNK(change->after.mode)) {
        const char *old = path_read_link(arena, change_old_top(scan, change), change->path);
        const char *new = path_read_link(arena, change_new_top(scan, change), change->path);
        return old && new &&text_equal(old, new);
    }
    if (!S_ISREG(change->after.mode))
        return true;
    AUTO_CLOSE int old = path_open_regular(change_old_top(scan, change), change->path);
    AUTO_CLOSE int new = path_open_regular(change_new_top(scan, change), change->path);
    return old >= 0 && new >= 0 && file_same_bytes(old, new, change->after.size);
}

DIR *open_entries(int top, const char *path)
{
    AUTO_CLOSE int fd = path_open(top, path, O_RDONLY | O_DIRECTORY, 0);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (directory)
        io_take(&fd);
    return directory;
}

bool add_entry_names(struct arena *arena, DIR *directory, strings *names)
{
    for (const struct dirent *entry; (entry = io_next_entry(directory));)
        vec_push(arena, names, text_copy(arena, entry->d_name));
    return errno == 0;
}

/* Pairs the entries of a directory's two sides. `*replaces` says that the host's entries are gone
 * unless the layer has them. No descriptor stays open, whatever the depth. */
static bool list_entries(struct arena *arena, const struct scan *scan, const struct change *parent,
                         bool *replaces, changeset *entries)
{
    AUTO_CLOSEDIR DIR *upper = NULL;
    AUTO_CLOSEDIR DIR *lower = NULL;
    strings names = {0};
    if ((parent->after.mode && !(upper = open_entries(scan->upper, parent->path))) ||
        (parent->before.mode && !(lower = open_entries(scan->lower, parent->path))))
        return false;
    *replaces |= !upper;
    if ((lower && !*replaces && *parent->path && !platform_is_opaque(dirfd(upper), replaces)) ||
        (upper && !add_entry_names(arena, upper, &names)) ||
        (lower && *replaces && !add_entry_names(arena, lower, &names)))
        return false;
    strings_sort(&names);
    vec_reserve(arena, entries, names.count);
    vec_each (name, &names) {
        if ((name > names.items && text_equal(name[-1], *name)) ||
            (scan->staging_name && text_equal(*name, scan->staging_name)))
            continue;
        struct change entry = {.path = path_join_relative(arena, parent->path, *name)};
        errno = ENAMETOOLONG;
        if (strlen(entry.path) >= PATH_MAX ||
            (upper && !node_stat(dirfd(upper), *name, &entry.after)) ||
            (lower && !node_stat(dirfd(lower), *name, &entry.before)))
            return false;
        if (entry.after.links > 0 || *replaces) /* or it was removed during the scan */
            vec_push(arena, entries, entry);
    }
    return true;
}

int change_by_path(const void *a, const void *b)
{
    return path_compare(((const struct change *)a)->path, ((const struct change *)b)->path);
}

/* Takes what readdir(3) says of a regular file, without a stat(2). */
static bool list_entries_quickly(struct arena *arena, const struct walk *walk, const char *path,
                                 changeset *entries)
{
    AUTO_CLOSEDIR DIR *directory = open_entries(walk->scan->upper, path);
    if (!directory)
        return false;
    vec_reserve(arena, entries, USUAL_ENTRIES);
    for (const struct dirent *found; (found = io_next_entry(directory));) {
        struct change entry = {.path = path_join_relative(arena, path, found->d_name),
                               .after = {.mode = S_IFREG,
                                         .inode = found->d_ino,
                                         .size = SIZE_UNKNOWN,
                                         .changed = walk->began}};
        errno = ENAMETOOLONG;
        if (strlen(entry.path) >= PATH_MAX ||
            (found->d_type != DT_REG && !node_stat(dirfd(directory), found->d_name, &entry.after)))
            return false;
        vec_push(arena, entries, entry);
    }
    if (errno != 0)
        return false;
    if (entries->count > 1)
        qsort(entries->items, entries->count, sizeof *entries->items, change_by_path);
    return true;
}

/* Whether sbx made the entry as a mount point, or as a directory above one. */
static bool was_made_for_mount(const struct walk *walk, const struct change *change)
{
    if (change->before.mode || walk->scan->lower < 0)
        return false;
    if (S_ISREG(change->after.mode))
        return change->after.size == 0 &&
               strings_sorted_have(&walk->scan->mount_points, change->path);
    vec_each (mount_point, &walk->scan->mount_points)
        if (S_ISDIR(change->after.mode) && path_within(*mount_point, change->path))
            return true;
    return false;
}

static void report(struct walk *walk, const struct change *change)
{
    walk->reported++;
    if (walk->callback)
        walk->callback(walk->arena, walk->context, change);
    else
        vec_push(walk->arena, &walk->found, *change);
}

static void visit(struct walk *walk, struct change change, bool replaces);

static void visit_entries(struct walk *walk, const changeset *entries, bool replaces)
{
    vec_each (entry, entries) {
        if (walk->scan->lower < 0 && strings_sorted_have(&walk->scan->mount_points, entry->path))
            continue;
        if (walk->scan->lower < 0 ||
            (entry->before.mode & S_IFMT) == (entry->after.mode & S_IFMT)) {
            visit(walk, *entry, replaces);
            continue;
        }
        visit(walk, (struct change){.path = entry->path, .before = entry->before}, replaces);
        visit(walk, (struct change){.path = entry->path, .after = entry->after}, replaces);
    }
}

static void visit(struct walk *walk, struct change change, bool replaces)
{
    mode_t before = change.before.mode;
    mode_t after = change.after.mode;
    changeset entries = {0};
    AUTO_ARENA struct arena scratch = {0};
    struct arena *arena = walk->callback ? &scratch : walk->arena;
    bool quickly = walk->began && walk->reported > MIN_FILES_TO_SKIP_STAT;
    if (S_ISDIR(before | after) &&
        !(quickly ? list_entries_quickly(arena, walk, change.path, &entries)
                  : list_entries(arena, walk->scan, &change, &replaces, &entries))) {
        change.list_errno = errno;
        entries.count = 0;
    }
    change.rewritten = before && after && !S_ISDIR(after) &&
                       !change_has_same_content(walk->arena, walk->scan, &change);
    size_t place = walk->found.count;
    if (change.list_errno || change.rewritten || ((before ^ after) & (S_IFMT | NODE_PERMISSIONS)))
        report(walk, &change);
    visit_entries(walk, &entries, replaces);
    if (walk->found.count == place + 1 && !change.list_errno && was_made_for_mount(walk, &change))
        walk->found.count = place;
}

static void visit_top(struct walk *walk)
{
    const struct scan *scan = walk->scan;
    struct change top = {.path = ""};
    if (node_stat(scan->upper, "", &top.after) &&
        (scan->lower < 0 || node_stat(scan->lower, "", &top.before))) {
        visit(walk, top, false);
    } else {
        top.list_errno = errno;
        report(walk, &top);
    }
}

changeset scan_tree(struct arena *arena, const struct scan *scan)
{
    struct walk walk = {.arena = arena, .scan = scan};
    visit_top(&walk);
    return walk.found;
}

void scan_each(struct arena *arena, const struct scan *scan, nanos began, scan_callback *callback,
               void *context)
{
    visit_top(
        &(struct walk){arena, scan, .callback = callback, .context = context, .began = began});
}

void scan_pack(struct arena *arena, const changeset *list, struct buffer *bytes)
{
    vec_each (change, list) {
        buffer_add(arena, bytes, change, sizeof *change);
        buffer_add(arena, bytes, change->path, strlen(change->path) + 1);
    }
}

changeset scan_unpack(struct arena *arena, const struct buffer *bytes)
{
    changeset list = {0};
    for (size_t at = 0; at < bytes->length;) {
        struct change change;
        memcpy(&change, bytes->data + at, sizeof change);
        change.path = bytes->data + at + sizeof change;
        at += sizeof change + strlen(change.path) + 1;
        vec_push(arena, &list, change);
    }
    return list;
}
