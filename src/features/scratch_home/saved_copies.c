/* Writes and expires the saved copies; see saved_copies.h. */
#include "features/scratch_home/saved_copies.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"
#include "base/path_directories.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 4096,
    DAY_SECONDS = 24 * 60 * 60
};

/* Even an empty file counts as a block, so that the number of files is bounded too. */
static int64_t space_for(int64_t size)
{
    return size == 0 ? BLOCK_BYTES : (size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

bool saved_has_room(const struct saved *copy, int64_t size)
{
    return size <= SAVED_RUN_BYTES && copy->bytes + space_for(size) <= SAVED_RUN_BYTES;
}

static bool make_copy(struct saved *copy)
{
    char date[32];
    struct tm now;
    errno = ENOENT;
    if (!copy->parent || !path_make_directories(copy->parent, S_IRWXU) ||
        !gmtime_r(&(time_t){time(NULL)}, &now) ||
        !strftime(date, sizeof date, "%Y%m%dT%H%M%SZ", &now))
        return false;
    copy->path = mkdtemp(text_format(copy->arena, "%s/%s-XXXXXX", copy->parent, date));
    return copy->path && (copy->fd = open(copy->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0;
}

/* mkdir -p that follows no link, since the copy holds links that the command made. */
static int open_directory(struct saved *copy, struct arena *arena, const char *name)
{
    int fd = path_open(copy->fd, name, O_PATH | O_DIRECTORY, 0);
    if (fd >= 0 || errno != ENOENT || text_equal(name, "."))
        return fd;
    AUTO_CLOSE int parent = open_directory(copy, arena, path_parent(arena, name));
    if (parent < 0 || mkdirat(parent, path_name(name), S_IRWXU) < 0)
        return -1;
    copy->bytes += BLOCK_BYTES;
    return path_open(parent, path_name(name), O_PATH | O_DIRECTORY, 0);
}

bool saved_add(struct saved *copy, const char *name, const struct stat *status,
               const struct buffer *content)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_UMASK mode_t callers_mask = path_own_umask();
    if (copy->fd < 0 && !make_copy(copy))
        return false;
    AUTO_CLOSE int parent = open_directory(copy, &arena, path_parent(&arena, name));
    if (parent < 0)
        return false;
    copy->bytes += space_for(status->st_size);
    if (S_ISLNK(status->st_mode))
        return symlinkat(content->data, parent, path_name(name)) == 0;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, status->st_mtim};
    AUTO_CLOSE int fd = openat(parent, path_name(name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                               S_IRUSR | S_IWUSR | (status->st_mode & S_IXUSR));
    return fd >= 0 && io_write_all(fd, content->data, content->length) &&
           futimens(fd, times) == 0 && close(io_take(&fd)) == 0;
}

/* An entry that stat(2) failed on counts as the oldest. */
static struct timespec modified(const FTSENT *entry)
{
    return entry->fts_info == FTS_NS ? (struct timespec){0} : entry->fts_statp->st_mtim;
}

static int newest_first(const FTSENT **left, const FTSENT **right)
{
    struct timespec a = modified(*left);
    struct timespec b = modified(*right);
    return a.tv_sec != b.tv_sec ? (a.tv_sec < b.tv_sec ? 1 : -1) : (int)(b.tv_nsec - a.tv_nsec);
}

/* Only a new copy can make the total too large, so other runs look at nothing but the dates. A copy
 * that cannot be removed now is tried again by the next run. */
void saved_close_and_expire(struct saved *copy)
{
    io_close(&copy->fd);
    if (!copy->parent || access(copy->parent, F_OK) < 0)
        return;
    char *roots[] = {text_copy(copy->arena, copy->parent), NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, newest_first);
    time_t expiry = time(NULL) - (time_t)SAVED_DAYS * DAY_SECONDS;
    int64_t total = 0;
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (entry->fts_level == 0 || entry->fts_info == FTS_NS)
            continue;
        if (entry->fts_info != FTS_DP)
            total += space_for(entry->fts_statp->st_size);
        if (entry->fts_level > 1)
            continue;
        if (entry->fts_info == FTS_D && !copy->path)
            fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_DP &&
                 (entry->fts_statp->st_mtime < expiry || total > SAVED_TOTAL_BYTES))
            path_remove_tree(AT_FDCWD, entry->fts_path);
    }
    if (tree)
        fts_close(tree);
}
