/* Creates store entries atomically; see cache_entry.h. */
#include "features/packages/cache_entry.h"

#include "base/io.h"
#include "plan/state_dirs.h"
#include "run/hostfile.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MAX_ENTRY_BYTES (UINT64_C(64) << 30)
#define MAX_ENTRY_INODES UINT64_C(4000000)

const char *entry_path(const struct store *store, const char *kind, const char *key)
{
    return text_format(store->arena, "%s/%s-%s", store->path, kind, state_name(store->arena, key));
}

bool entry_exists(const char *entry)
{
    return access(entry, F_OK) == 0;
}

bool entry_write(struct store *store, const char *directory, const char *name, const char *bytes,
                 size_t length)
{
    const char *path = path_join(store->arena, directory, name);
    AUTO_CLOSE int fd = path_open(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    return (fd >= 0 && io_write_all(fd, bytes, length)) ||
           fail_errno(store->error, "cannot write %s", path);
}

/* Usage is measured by free space, because walking the tree would be slow and would miss files that
 * are unlinked but still open. */
static bool get_free_space(const struct store *store, struct disk_space *available,
                           struct error *error)
{
    struct statvfs disk;
    if (statvfs(store->path, &disk) < 0)
        return fail_errno(error, "cannot get the free space at %s", store->path);
    *available = (struct disk_space){(uint64_t)disk.f_bavail * disk.f_frsize, disk.f_favail};
    return true;
}

static uint64_t space_to_leave(uint64_t available, uint64_t limit)
{
    return available - available / 10 > limit ? available - limit : available / 10;
}

bool entry_check_space(const struct store *store, struct error *error)
{
    struct disk_space available;
    return get_free_space(store, &available, error) &&
           ((available.bytes >= store->min_free.bytes &&
             available.inodes >= store->min_free.inodes) ||
            fail_setting(
                error, store->setting,
                "preparing it used more than 64 GiB, 4 million inodes or 90%% of the "
                "free space at %s; free some space, or set XDG_CACHE_HOME to a larger disk",
                store->path));
}

/* Opens and locks a directory; returns its descriptor, or -1. The lock's holder removes the
 * directory before unlocking, so a lock on one that is no longer at `path` counts as ENOENT. */
static int try_lock(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
        return -1;
    if (hostfile_is(fd, path))
        return io_take(&fd);
    errno = ENOENT;
    return -1;
}

/* Removes work directories that interrupted processes left. If a removal fails, it is retried when
 * the next entry is created. */
static void remove_stale_work(struct arena *arena, const char *work)
{
    AUTO_CLOSEDIR DIR *entries = io_open_directory(AT_FDCWD, work);
    for (const struct dirent *entry; entries && (entry = io_next_entry(entries));) {
        const char *path = path_join(arena, work, entry->d_name);
        AUTO_CLOSE int lock = try_lock(path);
        if (lock >= 0)
            path_remove_tree(AT_FDCWD, path);
    }
}

void store_notify(const struct store *store, const char *action, const char *label)
{
    if (store->runner && store->options->notify)
        store->options->notify(text_format(store->arena, "%s %s", action, label));
}

static int wait_for_lock(struct store *store, const char *lock_dir, const char *label)
{
    for (bool notified = false;;) {
        int lock = path_make_directories(lock_dir, S_IRWXU) ? try_lock(lock_dir) : -1;
        if (lock >= 0)
            return lock;
        if (errno != EWOULDBLOCK && errno != ENOENT) {
            error_add(store->error, true, "cannot make and lock %s", lock_dir);
            return -1;
        }
        if (!notified)
            store_notify(store, "waiting for another sbx to prepare", label);
        notified = true;
        if (!store_wait(store, -1, 20 * MILLISECOND))
            return -1;
    }
}

static bool fill_staging(struct store *store, const char *label, entry_fill_fn *fill, void *context)
{
    if (mkdir(store->staging, S_IRWXU) < 0 || mkdir(store->scratch, S_IRWXU) < 0)
        return fail_errno(store->error, "cannot make %s", store->scratch);
    struct disk_space available;
    if (!get_free_space(store, &available, store->error))
        return false;
    store->min_free = (struct disk_space){space_to_leave(available.bytes, MAX_ENTRY_BYTES),
                                          space_to_leave(available.inodes, MAX_ENTRY_INODES)};
    store_notify(store, "preparing", label);
    return fill(store, context) &&
           entry_write(store, store->staging, "label", label, strlen(label)) &&
           (path_remove_tree(AT_FDCWD, store->scratch) ||
            fail_errno(store->error, "cannot remove %s", store->scratch));
}

bool entry_make(struct store *store, const char *entry, const char *label, entry_fill_fn *fill,
                void *context)
{
    struct arena *arena = store->arena;
    if (entry_exists(entry))
        return true;
    if (!store->runner)
        return false;
    const char *work = path_join(arena, store->path, ".work");
    const char *lock_dir = path_join(arena, work, path_name(entry));
    remove_stale_work(arena, work);
    AUTO_CLOSE int lock = wait_for_lock(store, lock_dir, label);
    if (lock < 0)
        return false;

    /* The staging path is unique, so the rename fails if the store is cleared in the meantime. */
    store->staging = path_join(arena, lock_dir, system_unique_name(arena));
    store->scratch = path_join(arena, store->staging, "scratch");
    bool made =
        entry_exists(entry) || (fill_staging(store, label, fill, context) &&
                                ((flush_file_system(lock) && rename(store->staging, entry) == 0) ||
                                 fail_errno(store->error, "cannot add %s to the store", entry)));
    if (hostfile_is(lock, lock_dir))
        path_remove_tree(AT_FDCWD, lock_dir); /* on failure, remove_stale_work retries later */
    return made;
}
