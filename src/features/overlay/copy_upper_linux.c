/* Copies an overlay's upper directory; see checkpoints_internal.h. A command may be changing the
 * source, so this follows no link in it, and opens only directories and regular files. */
#include "features/overlay/checkpoints_internal.h"

#include <inttypes.h>
#include <jansson.h>
#include <linux/fs.h>
#include <linux/limits.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

enum {
    /* syncfs(2) also waits for what other programs wrote, so it is used only past this many. */
    MAX_FSYNCS = 64,
    MAX_SHARED_LINKS = 30000 /* file systems limit the links to a file */
};

struct copier {
    struct arena *arena;
    struct upper_copy *job;
    strings directories; /* a queue */
    changeset seen;      /* each entry, with its status before it was copied */
    json_t *first_names; /* for each source inode with several links, the path of its copy */
    json_t *shared;      /* the inodes of share_with that are in the copy */
    size_t files_written;
    int unsynced[MAX_FSYNCS]; /* the first of those, still open */
};

struct xattr {
    const char *name;
    char *value;
    size_t size;
};

typedef VEC(struct xattr) xattrs;

static bool read_xattrs(struct arena *arena, int fd, xattrs *list)
{
    char bytes[XATTR_SIZE_MAX];
    struct buffer packed = {0};
    ssize_t length = flistxattr(fd, bytes, sizeof bytes);
    if (length < 0)
        return false;
    buffer_add(arena, &packed, bytes, (size_t)length);
    strings names = split_at_nuls(arena, &packed);
    strings_sort(&names);
    vec_each (name, &names) {
        struct buffer value = {0};
        if ((length = fgetxattr(fd, *name, bytes, sizeof bytes)) < 0 && errno == ENODATA)
            continue;
        if (length < 0)
            return false;
        buffer_add(arena, &value, bytes, (size_t)length);
        vec_push(arena, list, (struct xattr){*name, value.data, value.length});
    }
    return true;
}

static bool same_xattrs(int left, int right)
{
    AUTO_ARENA struct arena arena = {0};
    xattrs a = {0};
    xattrs b = {0};
    bool same =
        read_xattrs(&arena, left, &a) && read_xattrs(&arena, right, &b) && a.count == b.count;
    for (size_t i = 0; same && i < a.count; i++)
        same = text_equal(a.items[i].name, b.items[i].name) && a.items[i].size == b.items[i].size &&
               memcmp(a.items[i].value, b.items[i].value, a.items[i].size) == 0;
    return same;
}

/* The kernel may refuse a security label, or an ACL that names a user who is not mapped here. */
static bool copy_xattrs(int from, int to)
{
    AUTO_ARENA struct arena arena = {0};
    xattrs list = {0};
    if (!read_xattrs(&arena, from, &list))
        return false;
    vec_each (one, &list)
        if (fsetxattr(to, one->name, one->value, one->size, 0) < 0 &&
            (text_starts(one->name, "user.") || is_disk_full(errno)))
            return false;
    return true;
}

/* Only a root caller's layer has files of other users. */
static bool copy_owner(int directory, const char *name, const struct stat *status)
{
    return geteuid() != 0 || fchownat(directory, name, status->st_uid, status->st_gid,
                                      AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0;
}

/* chown(2) clears the setuid bit, and an ACL changes the mode, so the mode follows both. */
static bool copy_attributes(int from, int to, const struct stat *status)
{
    return copy_owner(to, "", status) && copy_xattrs(from, to) &&
           fchmod(to, status->st_mode & 07777) == 0 &&
           futimens(to, (const struct timespec[]){status->st_atim, status->st_mtim}) == 0;
}

/* Links to the earlier copy of a file if that is the same in every way. The content is compared,
 * because a store through a shared mapping need not change a file's times. An inode is used for
 * one source inode only, or two equal files would become hard links to each other. */
static bool share_file(struct copier *c, int from, const struct stat *status, int to,
                       const char *path)
{
    struct stat old;
    AUTO_CLOSE int fd = c->job->share_with < 0 ? -1 : path_open_regular(c->job->share_with, path);
    if (fd < 0 || fstat(fd, &old) < 0)
        return false;
    const char *inode = text_format(c->arena, "%ju", (uintmax_t)old.st_ino);
    return old.st_mode == status->st_mode && old.st_uid == status->st_uid &&
           old.st_gid == status->st_gid && old.st_size == status->st_size &&
           old.st_mtim.tv_sec == status->st_mtim.tv_sec &&
           old.st_mtim.tv_nsec == status->st_mtim.tv_nsec &&
           old.st_nlink + status->st_nlink < MAX_SHARED_LINKS &&
           !json_object_get(c->shared, inode) && same_xattrs(fd, from) &&
           file_same_bytes(fd, from, old.st_size) &&
           json_object_set_new(c->shared, inode, json_true()) == 0 &&
           linkat(c->job->share_with, path, to, path_name(path), 0) == 0;
}

static bool copy_file(struct copier *c, int from_dir, int to_dir, const char *path)
{
    struct stat status;
    AUTO_CLOSE int from = path_open_regular(from_dir, path_name(path));
    if (from < 0 || fstat(from, &status) < 0)
        return false;
    if (share_file(c, from, &status, to_dir, path))
        return true;
    AUTO_CLOSE int to =
        openat(to_dir, path_name(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    /* Where the file system has reflinks, FICLONE shares the blocks until either file is written.
     */
    if (to < 0 || (ioctl(to, FICLONE, from) < 0 && !file_copy_bytes(from, to, status.st_size)) ||
        !copy_attributes(from, to, &status))
        return false;
    size_t index = c->files_written++;
    if (index >= MAX_FSYNCS)
        return close(io_take(&to)) == 0;
    /* With every write under way, one commit of the journal serves all the calls of fsync(2). */
    c->unsynced[index] = io_take(&to);
    return sync_file_range(c->unsynced[index], 0, 0, SYNC_FILE_RANGE_WRITE) == 0;
}

/* A symbolic link, a whiteout, a FIFO or a socket. */
static bool copy_special(int from, int to, const char *name, const struct stat *status)
{
    AUTO_ARENA struct arena arena = {0};
    if (S_ISLNK(status->st_mode)) {
        const char *target = path_read_link(&arena, from, name);
        if (!target || symlinkat(target, to, name) < 0)
            return false;
    } else if (mknodat(to, name, status->st_mode, status->st_rdev) < 0) {
        return false;
    }
    return copy_owner(to, name, status) &&
           utimensat(to, name, (const struct timespec[]){status->st_atim, status->st_mtim},
                     AT_SYMLINK_NOFOLLOW) == 0;
}

static void remember(struct copier *c, const char *path, const struct stat *status)
{
    vec_push(c->arena, &c->seen,
             (struct change){.path = path,
                             .before = {.mode = status->st_mode,
                                        .inode = status->st_ino,
                                        .size = status->st_size,
                                        .changed = clock_from_timespec(status->st_ctim)}});
}

static bool copy_entry(struct copier *c, int from, int to, const char *path)
{
    const char *name = path_name(path);
    struct stat status;
    errno = ENAMETOOLONG;
    if (strlen(path) >= PATH_MAX || fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (S_ISDIR(status.st_mode)) {
        vec_push(c->arena, &c->directories, path);
        return mkdirat(to, name, S_IRWXU) == 0;
    }
    remember(c, path, &status);
    /* The ctime tells a file from an earlier one that had the same inode number. */
    const char *inode = status.st_nlink == 1
                            ? NULL
                            : text_format(c->arena, "%ju %" PRId64, (uintmax_t)status.st_ino,
                                          clock_from_timespec(status.st_ctim));
    const char *first = inode ? json_string_value(json_object_get(c->first_names, inode)) : NULL;
    if (first)
        return linkat(c->job->to, first, to, name, 0) == 0;
    return (S_ISREG(status.st_mode) ? copy_file(c, from, to, path)
                                    : copy_special(from, to, name, &status)) &&
           (!inode || json_object_set_new(c->first_names, inode, json_string_nocheck(path)) == 0);
}

/* Whether the failure in errno says that a command removed or replaced the entry. */
static bool was_replaced(struct upper_copy *job)
{
    if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != EINVAL && errno != ENXIO)
        return false;
    job->changed = job->path;
    job->directory_changed = true;
    return true;
}

/* The attributes come last: new entries would change the times, and inherit a default ACL. */
static bool copy_directory(struct copier *c, const char *path)
{
    struct stat status;
    strings names = {0};
    c->job->path = path;
    AUTO_CLOSEDIR DIR *from = open_entries(c->job->from, path);
    if (!from)
        return was_replaced(c->job);
    AUTO_CLOSE int to = path_open(c->job->to, path, O_RDONLY | O_DIRECTORY, 0);
    if (to < 0 || fstat(dirfd(from), &status) < 0 || !add_entry_names(c->arena, from, &names))
        return false;
    remember(c, path, &status);
    vec_each (name, &names) {
        c->job->path = path_join_relative(c->arena, path, *name);
        if (!copy_entry(c, dirfd(from), to, c->job->path) && !was_replaced(c->job))
            return false;
    }
    c->job->path = path;
    return copy_attributes(dirfd(from), to, &status);
}

static void find_concurrent_changes(const struct copier *c)
{
    vec_each (entry, &c->seen) {
        struct stat now;
        const struct node *then = &entry->before;
        AUTO_CLOSE int fd = path_open(c->job->from, entry->path, O_PATH, 0);
        if (fd >= 0 && fstat(fd, &now) == 0 && now.st_ino == then->inode &&
            now.st_size == then->size && clock_from_timespec(now.st_ctim) == then->changed)
            continue;
        c->job->changed = entry->path;
        c->job->directory_changed |= S_ISDIR(then->mode);
    }
}

bool upper_copy_run(struct arena *arena, struct upper_copy *copy)
{
    json_auto_t *first_names = json_object();
    json_auto_t *shared = json_object();
    struct copier c = {arena, copy, .first_names = first_names, .shared = shared};
    vec_push(arena, &c.directories, "");
    bool copied = true;
    for (size_t i = 0; copied && i < c.directories.count; i++)
        copied = copy_directory(&c, c.directories.items[i]);
    if (copied)
        find_concurrent_changes(&c);
    for (size_t i = 0; i < c.files_written && i < MAX_FSYNCS; i++) {
        copied = copied && (c.files_written > MAX_FSYNCS || fsync(c.unsynced[i]) == 0);
        io_close(&c.unsynced[i]);
    }
    return copied && (c.files_written <= MAX_FSYNCS || system_syncfs(copy->to));
}
