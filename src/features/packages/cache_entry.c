/* Creates cache entries atomically; see cache_entry.h. */
#include "features/packages/cache_entry.h"

#include "base/io.h"
#include "base/path_directories.h"
#include "plan/sbx_state_dirs.h"
#include "run/open_host_file.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MAX_ENTRY_BYTES (UINT64_C(64) << 30)
#define MAX_ENTRY_INODES UINT64_C(4000000)

const char *entry_path(const struct cache *cache, const char *kind, const char *key)
{
    return text_format(cache->arena, "%s/%s-%s", cache->path, kind, state_name(cache->arena, key));
}

bool entry_exists(const char *entry)
{
    return access(entry, F_OK) == 0;
}

bool entry_write(struct cache *cache, const char *directory, const char *name, const char *bytes,
                 size_t length)
{
    const char *path = path_join(cache->arena, directory, name);
    AUTO_CLOSE int fd = path_open(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    return (fd >= 0 && io_write_all(fd, bytes, length)) ||
           fail_errno(cache->error, "cannot write %s", path);
}

/* Usage is measured by free space, because walking the tree would be slow and would miss files that
 * are unlinked but still open. */
static bool get_free_space(const struct cache *cache, struct disk_space *available)
{
    struct statvfs disk;
    if (statvfs(cache->path, &disk) < 0)
        return fail_errno(cache->error, "cannot get the free space at %s", cache->path);
    *available = (struct disk_space){(uint64_t)disk.f_bavail * disk.f_frsize, disk.f_favail};
    return true;
}

static uint64_t space_to_leave(uint64_t available, uint64_t limit)
{
    return available - available / 10 > limit ? available - limit : available / 10;
}

bool entry_check_space(const struct cache *cache)
{
    struct disk_space available;
    return get_free_space(cache, &available) &&
           ((available.bytes >= cache->min_free.bytes &&
             available.inodes >= cache->min_free.inodes) ||
            cache_fail(cache,
                       "preparing it used more than 64 GiB, 4 million inodes or nine tenths of the "
                       "room at %s; free some space, or set XDG_CACHE_HOME to a larger disk",
                       cache->path));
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

void cache_notify(const struct cache *cache, const char *action, const char *label)
{
    if (cache->runner && cache->options->notify)
        cache->options->notify(text_format(cache->arena, "%s %s", action, label));
}

static int wait_for_lock(struct cache *cache, const char *lock_dir, const char *label)
{
    for (bool notified = false;;) {
        int lock = path_make_directories(lock_dir, S_IRWXU) ? try_lock(lock_dir) : -1;
        if (lock >= 0)
            return lock;
        if (errno != EWOULDBLOCK && errno != ENOENT) {
            error_add(cache->error, true, "cannot make and lock %s", lock_dir);
            return -1;
        }
        if (!notified)
            cache_notify(cache, "waiting for another sbx to prepare", label);
        notified = true;
        if (!cache_wait(cache, -1, 20 * MILLISECOND))
            return -1;
    }
}

static bool fill_staging(struct cache *cache, const char *label, entry_fill_fn *fill, void *context)
{
    if (mkdir(cache->staging, S_IRWXU) < 0 || mkdir(cache->scratch, S_IRWXU) < 0)
        return fail_errno(cache->error, "cannot make %s", cache->scratch);
    struct disk_space available;
    if (!get_free_space(cache, &available))
        return false;
    cache->min_free = (struct disk_space){space_to_leave(available.bytes, MAX_ENTRY_BYTES),
                                          space_to_leave(available.inodes, MAX_ENTRY_INODES)};
    cache_notify(cache, "preparing", label);
    return fill(cache, context) &&
           entry_write(cache, cache->staging, "label", label, strlen(label)) &&
           (path_remove_tree(AT_FDCWD, cache->scratch) ||
            fail_errno(cache->error, "cannot remove %s", cache->scratch));
}

bool entry_make(struct cache *cache, const char *entry, const char *label, entry_fill_fn *fill,
                void *context)
{
    struct arena *arena = cache->arena;
    if (entry_exists(entry))
        return true;
    if (!cache->runner)
        return false;
    const char *work = path_join(arena, cache->path, ".work");
    const char *lock_dir = path_join(arena, work, path_name(entry));
    remove_stale_work(arena, work);
    AUTO_CLOSE int lock = wait_for_lock(cache, lock_dir, label);
    if (lock < 0)
        return false;

    /* The staging path is unique, so the rename fails if the cache is cleared in the meantime. */
    cache->staging = path_join(arena, lock_dir, system_unique_name(arena));
    cache->scratch = path_join(arena, cache->staging, "scratch");
    bool made =
        entry_exists(entry) || (fill_staging(cache, label, fill, context) &&
                                ((system_syncfs(lock) && rename(cache->staging, entry) == 0) ||
                                 fail_errno(cache->error, "cannot add %s to the cache", entry)));
    if (hostfile_is(lock, lock_dir))
        path_remove_tree(AT_FDCWD, lock_dir); /* on failure, remove_stale_work retries later */
    return made;
}
