/* Makes one change on the host; see put.h. */
#include "workspace/put.h"

#include "util/io.h"
#include "util/path.h"
#include "util/system.h"
#include "workspace/conflict.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 128 << 10
};

static bool copy_range(int from, int to, off_t start, off_t end)
{
    char chunk[CHUNK_BYTES];
    if (lseek(to, start, SEEK_SET) < 0)
        return false;
    for (ssize_t length = 0; start < end; start += length) {
        errno = EIO;
        length = pread(from, chunk, (size_t)smaller(end - start, sizeof chunk), start);
        if (length <= 0 || !io_write_all(to, chunk, (size_t)length))
            return false;
    }
    return true;
}

/* Holes stay holes, or a small layer could fill the host's disk. */
static bool copy_content(int from, int to, off_t size)
{
    for (off_t end = 0; end < size;) {
        off_t start = lseek(from, end, SEEK_DATA);
        if (start < 0)
            return errno == ENXIO && ftruncate(to, size) == 0;
        if ((end = lseek(from, start, SEEK_HOLE)) < 0 || !copy_range(from, to, start, end))
            return false;
    }
    return true;
}

static bool give_to_owner(int fd, const struct node *node)
{
    return geteuid() != 0 || fchown(fd, node->uid, node->gid) == 0;
}

static bool make_file(const struct scan *sides, const struct change *change, int parent)
{
    struct stat status;
    AUTO_CLOSE int from = scan_open_file(sides->upper, change->path);
    if (from < 0 || fstat(from, &status) < 0)
        return false;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, status.st_mtim};
    AUTO_CLOSE int to =
        openat(parent, sides->spare, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return to >= 0 && copy_content(from, to, status.st_size) && give_to_owner(to, &change->after) &&
           fchmod(to, status.st_mode & NODE_PERMISSIONS) == 0 && futimens(to, times) == 0 &&
           close(io_take(&to)) == 0;
}

/* Makes the new thing under the spare name. */
static bool make_spare(struct arena *arena, const struct scan *sides, const struct change *change,
                       int parent)
{
    const struct node *node = &change->after;
    if (S_ISREG(node->mode))
        return make_file(sides, change, parent);
    if (S_ISLNK(node->mode)) {
        const char *target = scan_read_link(arena, sides->upper, change->path);
        return target && symlinkat(target, parent, sides->spare) == 0 &&
               (geteuid() != 0 ||
                fchownat(parent, sides->spare, node->uid, node->gid, AT_SYMLINK_NOFOLLOW) == 0);
    }
    if (mkdirat(parent, sides->spare, node->mode & NODE_PERMISSIONS) < 0)
        return false;
    AUTO_CLOSE int made = path_open(parent, sides->spare, O_RDONLY | O_DIRECTORY, 0);
    return made >= 0 && give_to_owner(made, node);
}

/* An apply that was killed may have left one. */
static bool remove_spare(const struct scan *sides, int parent)
{
    struct node node;
    return scan_node(parent, sides->spare, &node) &&
           (!node.mode ||
            unlinkat(parent, sides->spare, S_ISDIR(node.mode) ? AT_REMOVEDIR : 0) == 0);
}

static bool is_unchanged(int parent, const char *name, const struct change *change)
{
    struct node now;
    if (!scan_node(parent, name, &now))
        return false;
    errno = ESTALE;
    return conflict_same(&change->before, &now);
}

/* The host's own setgid bit stays: it only says which group new files get. */
static bool change_directory(const struct scan *sides, const struct change *change, int parent)
{
    AUTO_CLOSE int fd = path_open(sides->lower, change->path, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0 || !is_unchanged(fd, "", change))
        return false;
    if (change->after.mode)
        return fchmod(fd, (change->after.mode & NODE_PERMISSIONS) |
                              (change->before.mode & S_ISGID)) == 0;
    return remove_spare(sides, fd) && unlinkat(parent, path_name(change->path), AT_REMOVEDIR) == 0;
}

bool put_change(const struct scan *sides, const struct change *change)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = path_name(change->path);
    AUTO_CLOSE int parent = scan_open_parent(&arena, sides->lower, change->path);
    if (parent < 0)
        return false;
    if (S_ISDIR(change->before.mode))
        return change_directory(sides, change, parent);
    if (!change->after.mode)
        return is_unchanged(parent, name, change) && unlinkat(parent, name, 0) == 0;
    if (remove_spare(sides, parent) && make_spare(&arena, sides, change, parent) &&
        is_unchanged(parent, name, change) && renameat(parent, sides->spare, parent, name) == 0)
        return true;
    int cause = errno;
    remove_spare(sides, parent);
    errno = cause;
    return false;
}
