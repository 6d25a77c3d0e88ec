/* Enforces the mode bits for others with mounts; see isolate.h. */
#include "cmd/compat/isolate.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* In the box's directory: a line from `identify` for each entry that a run made. */
#define RECORD "made"

enum {
    MAX_MOUNTS = 4096,
    MAX_RECORD_BYTES = 256 << 20
};

struct walk {
    struct other_permissions *others;
    const struct setting *mount;
    const char *source;
    bool writes; /* the rule has rw */
    bool system;
    struct error *error;
};

/* Includes the ctime, so any change by the judge, even a chmod, makes the entry the judge's. */
static const char *identify(struct arena *arena, const struct stat *status)
{
    return text_format(arena, "%jx %jx %jo %jd.%09ld", (uintmax_t)status->st_dev,
                       (uintmax_t)status->st_ino, (uintmax_t)status->st_mode,
                       (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

bool other_permissions_begin(struct other_permissions *others, struct error *error)
{
    struct buffer record = {0};
    const struct box *box = others->box;
    if (!io_read_file(box->arena, box->fd, RECORD, MAX_RECORD_BYTES, &record))
        return errno == ENOENT || fail_errno(error, "cannot read %s/" RECORD, box->path);
    others->made = text_split(box->arena, record.data, "\n");
    strings_sort(&others->made);
    return true;
}

static bool denies_others(mode_t mode)
{
    return !(mode & (S_ISDIR(mode) ? S_IXOTH : S_IRWXO));
}

enum entry_access {
    ENTRY_HIDDEN,
    ENTRY_READ_ONLY,
    ENTRY_WRITABLE,
    ENTRY_WRITABLE_NOEXEC,
};

static bool add_mount(const struct walk *walk, const char *path, enum entry_access access)
{
    struct policy_builder *builder = walk->others->builder;
    const char *option = walk->mount->origin.name;
    vec_push(builder->arena, &walk->others->mounted, path);
    const char *place =
        path_join(builder->arena, walk->mount->second, path_rest(path, walk->source));
    if (access == ENTRY_HIDDEN)
        policy_builder_add(builder, KEY_HIDE, option, path);
    else
        policy_builder_mount(builder, option, path, place, access != ENTRY_READ_ONLY)->noexec =
            walk->mount->noexec || access == ENTRY_WRITABLE_NOEXEC;
    return walk->others->mounted.count <= MAX_MOUNTS ||
           fail(walk->error,
                "%s: more than %d entries of %s each need a mount to protect them; give a "
                "directory and its entries the same rights, and copy rather than link",
                option, MAX_MOUNTS, walk->source);
}

/* A judge may keep passwords under /etc, in a directory that it does not own. */
static bool leads_to_settings(const char *path)
{
    return path_within(path, "/etc") || path_within(path, "/usr/local/etc") ||
           path_within("/usr/local/etc", path);
}

/* Elsewhere the caller probably owns nothing, so the kernel applies the bits for others itself. */
static bool needs_walk(const struct walk *walk, const char *path, const struct stat *status)
{
    return walk->writes || leads_to_settings(path) ||
           (!walk->system && (status->st_uid == geteuid() || text_equal(path, walk->source)));
}

/* Whether the kernel keeps the command out of an entry that is closed to others. */
static bool denies_caller(const char *path, const struct stat *status)
{
    return status->st_uid != geteuid() && access(path, R_OK) < 0 && errno == EACCES &&
           access(path, X_OK) < 0 && errno == EACCES;
}

static bool restrict_entries(const struct walk *walk, const char *path, uid_t owner, bool writable);

/* `around` is whether the entry's directory is mounted writable. */
static bool restrict_entry(const struct walk *walk, const char *path, const struct stat *status,
                           bool around)
{
    struct other_permissions *others = walk->others;
    bool own = others->made.count > 0 &&
               strings_sorted_have(&others->made, identify(others->box->arena, status));
    bool writable = walk->writes && (own || (status->st_mode & S_IWOTH));
    if (!own && denies_others(status->st_mode))
        return (!walk->writes && denies_caller(path, status)) ||
               add_mount(walk, path, ENTRY_HIDDEN);
    /* The command is the owner, so execve(2) would check the owner's bit, which it can also set. */
    bool noexec = writable && !own && S_ISREG(status->st_mode) && !(status->st_mode & S_IXOTH);
    enum entry_access access = noexec     ? ENTRY_WRITABLE_NOEXEC
                               : writable ? ENTRY_WRITABLE
                                          : ENTRY_READ_ONLY;
    bool differs = writable != around || (noexec && (status->st_mode & S_IXUSR));
    if (differs && !add_mount(walk, path, access))
        return false;
    if (writable && !own)
        vec_push(others->box->arena, &others->exposed, (struct exposed){path, *status});
    return own || !S_ISDIR(status->st_mode) || !needs_walk(walk, path, status) ||
           restrict_entries(walk, path, status->st_uid, writable);
}

/* Lists first and descends afterwards, so that depth costs no descriptors. */
static bool list(struct arena *arena, const char *path, strings *entries)
{
    AUTO_CLOSEDIR DIR *directory = io_open_directory(AT_FDCWD, path);
    for (const struct dirent *entry; directory && (entry = io_next_entry(directory));)
        if (entry->d_type != DT_LNK)
            vec_push(arena, entries, path_join(arena, path, entry->d_name));
    return directory && errno == 0;
}

static bool restrict_entries(const struct walk *walk, const char *path, uid_t owner, bool writable)
{
    struct arena *arena = walk->others->box->arena;
    const char *option = walk->mount->origin.name;
    strings entries = {0};
    if (!list(arena, path, &entries))
        return errno == ENOENT || (errno == EACCES && !writable && owner != geteuid()) ||
               fail_errno(walk->error, "%s: cannot list %s", option, path);
    vec_each (entry, &entries) {
        struct stat status;
        if (lstat(*entry, &status) < 0) {
            if (errno != ENOENT)
                return fail_errno(walk->error, "%s: cannot look at %s", option, *entry);
        } else if (!S_ISLNK(status.st_mode) && !restrict_entry(walk, *entry, &status, writable)) {
            return false;
        }
    }
    return true;
}

bool other_permissions_apply(struct other_permissions *others, struct setting *mount,
                             const char *source, bool system, struct error *error)
{
    struct walk walk = {others, mount, source, mount->writable, system, error};
    struct stat status;
    if (lstat(source, &status) < 0)
        return fail_errno(error, "%s: cannot use %s", mount->origin.name, source);
    mount->writable &= (status.st_mode & S_IWOTH) != 0;
    return restrict_entry(&walk, source, &status, mount->writable);
}

typedef VEC(struct exposed) linked_files;

/* Ignores ENAMETOOLONG: an earlier run made that path, and it must not stop the next run. */
static bool find_linked(struct arena *arena, const char *path, linked_files *found)
{
    struct exposed entry = {.path = path};
    strings entries = {0};
    if (lstat(path, &entry.status) < 0)
        return errno == ENAMETOOLONG || errno == ENOENT;
    if (S_ISDIR(entry.status.st_mode) && !list(arena, path, &entries))
        return false;
    if (S_ISREG(entry.status.st_mode) && entry.status.st_nlink > 1 &&
        !(entry.status.st_mode & S_IWOTH))
        vec_push(arena, found, entry);
    vec_each (name, &entries)
        if (!find_linked(arena, *name, found))
            return false;
    return true;
}

static int by_inode(const void *a, const void *b)
{
    ino_t first = ((const struct exposed *)a)->status.st_ino;
    ino_t second = ((const struct exposed *)b)->status.st_ino;
    return (first > second) - (first < second);
}

bool other_permissions_protect_links(struct other_permissions *others, const struct setting *mount,
                                     const char *source, struct error *error)
{
    struct walk walk = {others, mount, source, .error = error};
    linked_files found = {0};
    if (!find_linked(others->box->arena, source, &found))
        return fail_errno(error, "make the box again with --init: cannot look through %s", source);
    if (found.count > 0)
        qsort(found.items, found.count, sizeof *found.items, by_inode);
    for (size_t first = 0, end = 0; first < found.count; first = end) {
        while (end < found.count && by_inode(&found.items[first], &found.items[end]) == 0)
            end++;
        for (size_t i = first; i < end && end - first < found.items[i].status.st_nlink; i++)
            if (!add_mount(&walk, found.items[i].path, ENTRY_READ_ONLY))
                return false;
    }
    return true;
}

/* A key that stays the same until the entry is moved or replaced. */
static const char *locate(struct arena *arena, const char *path, const struct stat *status)
{
    return text_format(arena, "%jx %jo %s", (uintmax_t)status->st_ino,
                       (uintmax_t)(status->st_mode & S_IFMT), path);
}

/* This run made each entry that has no mount and is not in `existing`. One that is missed here is
 * only treated as the judge's in the next run. */
static void find_made(const struct other_permissions *others, const strings *existing,
                      const char *path, struct buffer *lines)
{
    struct arena *arena = others->box->arena;
    strings entries = {0};
    list(arena, path, &entries);
    vec_each (entry, &entries) {
        struct stat status;
        if (!strings_sorted_have(&others->mounted, *entry) && lstat(*entry, &status) == 0 &&
            !strings_sorted_have(existing, locate(arena, *entry, &status)) &&
            !strings_sorted_have(&others->made, identify(arena, &status)))
            buffer_format(arena, lines, "%s\n", identify(arena, &status));
    }
}

/* Skips an entry that the run removed or replaced, as it was allowed to. */
static bool restore_mode(struct arena *arena, const struct exposed *entry)
{
    struct stat now;
    if (lstat(entry->path, &now) < 0 || now.st_ino != entry->status.st_ino ||
        now.st_mode == entry->status.st_mode || (now.st_mode ^ entry->status.st_mode) & S_IFMT)
        return true;
    AUTO_CLOSE int parent =
        path_open(AT_FDCWD, path_parent(arena, entry->path), O_PATH | O_DIRECTORY, 0);
    return parent < 0 || fchmodat(parent, path_name(entry->path), entry->status.st_mode & 07777,
                                  AT_SYMLINK_NOFOLLOW) == 0;
}

bool other_permissions_end(struct other_permissions *others, struct error *error)
{
    struct arena *arena = others->box->arena;
    struct buffer lines = {0};
    strings existing = {0};
    vec_each (entry, &others->exposed) {
        if (!restore_mode(arena, entry))
            return fail_errno(error, "cannot restore the mode of %s", entry->path);
        vec_push(arena, &existing, locate(arena, entry->path, &entry->status));
    }
    strings_sort(&existing);
    strings_sort(&others->mounted);
    vec_each (entry, &others->exposed)
        if (S_ISDIR(entry->status.st_mode))
            find_made(others, &existing, entry->path, &lines);
    if (lines.length == 0)
        return true;
    AUTO_CLOSE int fd =
        path_open(others->box->fd, RECORD, O_WRONLY | O_CREAT | O_APPEND, S_IRUSR | S_IWUSR);
    return (fd >= 0 && io_write_all(fd, lines.data, lines.length)) ||
           fail_errno(error, "cannot write %s/" RECORD, others->box->path);
}
