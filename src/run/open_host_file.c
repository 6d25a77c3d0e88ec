/* Opens the host files that a run's options name; see open_host_file.h. */
#include "run/open_host_file.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* Opening a FIFO or a device can block, and sbx must stay stoppable meanwhile. */
static int open_interruptibly(struct arena *arena, const struct fifo_wait *wait, const char *path,
                              int flags)
{
    struct stat status;
    if (wait && stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return fifo_open(arena, wait, path, flags);
    sigset_t stops;
    sigset_t before;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGHUP);
    if (sigprocmask(SIG_UNBLOCK, &stops, &before) < 0)
        return -1;
    AUTO_CLOSE int fd = open(path, flags);
    return sigprocmask(SIG_SETMASK, &before, NULL) == 0 ? io_take(&fd) : -1;
}

/* /dev/stdout and /dev/fd/N lead through links that only the kernel can follow. */
static bool is_descriptor(const struct resolved *found)
{
    vec_each (link, &found->links)
        if (path_within(link->path, "/proc"))
            return true;
    return false;
}

static int open_checked(struct arena *arena, const strings *writable_dirs, const char *path,
                        int flags, const struct fifo_wait *wait, struct error *error)
{
    struct resolved found = path_resolve(arena, "/", path);
    struct stat named;
    bool via_untrusted_link = false;
    if (!writable_dirs_check_links(writable_dirs, &found, &via_untrusted_link, error))
        return -1;
    if (via_untrusted_link && flags != O_RDONLY) {
        error_add(error, false,
                  "a symbolic link, which a run could have left, leads it to %s; name that instead",
                  found.path);
        return -1;
    }
    if (is_descriptor(&found) && !via_untrusted_link)
        return open_interruptibly(
            arena, wait, path, flags | O_CLOEXEC | O_NOCTTY | (flags == O_RDONLY ? 0 : O_APPEND));
    /* Any directory may have been writable in an earlier run, and a write does lasting harm. */
    if (flags != O_RDONLY && lstat(path, &named) == 0 && S_ISLNK(named.st_mode) &&
        !path_within(path, "/dev")) {
        error_add(
            error, false,
            "it is a symbolic link, which a run could have left; remove it, or name its target");
        return -1;
    }
    bool special =
        !found.missing && !S_ISREG(found.status.st_mode) && !S_ISDIR(found.status.st_mode);
    if (special && !writable_dirs_contain(writable_dirs, found.path))
        return open_interruptibly(arena, wait, found.path,
                                  flags | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW);

    AUTO_CLOSE int fd =
        special
            ? -1
            : path_open(AT_FDCWD, found.path,
                        flags | O_NONBLOCK | O_NOCTTY | (flags == O_RDONLY ? 0 : O_CREAT), 0666);
    if (special || (fd >= 0 && !hostfile_is_regular(fd))) {
        error_add(error, false, "it is %s; name a regular file%s",
                  special ? "a FIFO, socket or device where a run can write" : "a directory",
                  special ? ", or pass a pipe" : "");
        return -1;
    }
    return fd >= 0 && fcntl(fd, F_SETFL, 0) == 0 ? io_take(&fd) : -1;
}

int hostfile_open_waiting(struct arena *arena, const char *cwd, const strings *writable_dirs,
                          const char *option, const char *path, int flags,
                          const struct fifo_wait *wait, struct error *error)
{
    struct error cause = {0};
    int fd = open_checked(arena, writable_dirs, path_join(arena, cwd, path), flags, wait, &cause);
    if (fd < 0 && cause.count > 0)
        error_add(error, false, "%s: cannot open %s: %s", option, path, cause.text);
    else if (fd < 0 && !(wait && errno == ECANCELED))
        error_add(error, true, "%s: cannot open %s", option, path);
    return fd;
}

int hostfile_open(struct arena *arena, const char *cwd, const strings *writable_dirs,
                  const char *option, const char *path, int flags, struct error *error)
{
    return hostfile_open_waiting(arena, cwd, writable_dirs, option, path, flags, NULL, error);
}

bool hostfile_is_at(const struct stat *file, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

bool hostfile_is_open_as(const struct stat *file, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

bool hostfile_same(int a, int b)
{
    struct stat status;
    return fstat(a, &status) == 0 && hostfile_is_open_as(&status, b);
}

bool hostfile_is(int fd, const char *path)
{
    struct stat status;
    return fstat(fd, &status) == 0 && hostfile_is_at(&status, path);
}

bool hostfile_is_regular(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

bool hostfile_empty(int fd)
{
    return !hostfile_is_regular(fd) || (fcntl(fd, F_GETFL) & O_APPEND) || ftruncate(fd, 0) == 0;
}
