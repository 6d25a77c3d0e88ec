/* Descriptors; see io.h. */
#include "base/io.h"

#include "base/os_compat.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

void io_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

void io_close_file(FILE **file)
{
    int saved = errno;
    if (*file)
        fclose(*file);
    *file = NULL;
    errno = saved;
}

void io_close_directory(DIR **directory)
{
    int saved = errno;
    if (*directory)
        closedir(*directory);
    *directory = NULL;
    errno = saved;
}

int io_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

bool io_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)bytes + done, length - done);
        /* The descriptor may be the caller's, and non-blocking. */
        struct pollfd room = {.fd = fd, .events = POLLOUT};
        if (written < 0 && errno != EINTR && (errno != EAGAIN || !system_poll(&room, 1, INT64_MAX)))
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool io_read_all(struct arena *arena, int fd, size_t limit, struct buffer *content)
{
    char chunk[8192];
    for (;;) {
        ssize_t got = read(fd, chunk, sizeof chunk);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return false;
        if (content->length + (size_t)got > limit) {
            errno = EFBIG;
            return false;
        }
        buffer_add(arena, content, chunk, (size_t)got);
        if (got == 0)
            return true;
    }
}

bool io_read_file(struct arena *arena, int at, const char *path, size_t limit,
                  struct buffer *content)
{
    AUTO_CLOSE int fd = openat(at, path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return fd >= 0 && io_read_all(arena, fd, limit, content);
}

bool io_read_small(int at, const char *path, char *text, size_t size)
{
    AUTO_CLOSE int fd = openat(at, path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, text, size - 1);
    text[got < 0 ? 0 : got] = '\0';
    return got >= 0;
}

bool io_write_small(int at, const char *path, const char *text)
{
    AUTO_CLOSE int fd = openat(at, path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && io_write_all(fd, text, strlen(text));
}

bool io_replace_file(const char *path, const void *bytes, size_t length, mode_t mode)
{
    AUTO_ARENA struct arena arena = {0};
    char *temporary = text_format(&arena, "%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return false;
    if (fchmod(fd, mode) == 0 && io_write_all(fd, bytes, length) && fsync(fd) == 0 &&
        rename(temporary, path) == 0)
        return true;
    int cause = errno;
    unlink(temporary);
    errno = cause;
    return false;
}

DIR *io_open_directory(int at, const char *path)
{
    AUTO_CLOSE int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (directory)
        io_take(&fd);
    return directory;
}

struct dirent *io_next_entry(DIR *directory)
{
    for (;;) {
        errno = 0;
        struct dirent *entry = readdir(directory);
        if (!entry || (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..")))
            return entry;
    }
}

bool io_set_nonblocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0;
}

#ifdef SOCK_CLOEXEC
bool io_pipe(int ends[2])
{
    return pipe2(ends, O_CLOEXEC) == 0;
}

bool io_channel(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
}
#else
/* macOS needs a second step, during which another thread must not start a program. */
static bool close_on_exec(const int ends[2])
{
    return fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 && fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0;
}

bool io_pipe(int ends[2])
{
    return pipe(ends) == 0 && close_on_exec(ends);
}

bool io_channel(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && close_on_exec(ends);
}
#endif

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(IO_MAX_FDS * sizeof(int))];
};

bool io_send(int socket, const void *bytes, size_t length, const int *fds, size_t fd_count)
{
    union rights rights = {.bytes = {0}};
    struct iovec data = {(void *)bytes, length};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    if (fd_count > 0) {
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        rights.header.cmsg_len = (socklen_t)CMSG_LEN(fd_count * sizeof(int));
        memcpy(CMSG_DATA(&rights.header), fds, fd_count * sizeof(int));
        message.msg_control = &rights;
        message.msg_controllen = (socklen_t)CMSG_SPACE(fd_count * sizeof(int));
    }
    while (data.iov_len > 0) {
        ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno == EINTR)
            continue;
        if (sent < 0)
            return false;
        data = (struct iovec){(char *)data.iov_base + sent, data.iov_len - (size_t)sent};
        message.msg_control = NULL;
        message.msg_controllen = 0;
    }
    return true;
}

static bool take_rights(struct msghdr *message, int *fds, size_t fd_count)
{
    bool taken = true;
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return true;
    for (size_t i = 0; i < (header->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
        int fd = -1;
        memcpy(&fd, CMSG_DATA(header) + i * sizeof fd, sizeof fd);
        if (i < fd_count && fds[i] < 0 && (taken = taken && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0))
            fds[i] = fd;
        else
            io_close(&fd);
    }
    return taken;
}

bool io_receive(int socket, void *bytes, size_t length, int *fds, size_t fd_count)
{
    for (size_t i = 0; i < fd_count; i++)
        fds[i] = -1;
    for (size_t done = 0; done < length;) {
        union rights rights;
        struct iovec data = {(char *)bytes + done, length - done};
        struct msghdr message = {.msg_iov = &data,
                                 .msg_iovlen = 1,
                                 .msg_control = &rights,
                                 .msg_controllen = sizeof rights};
        ssize_t got = recvmsg(socket, &message, 0);
        if (got < 0 && errno == EINTR)
            continue;
        if (got == 0)
            errno = EPIPE;
        if (got <= 0)
            return false;
        if (!take_rights(&message, fds, fd_count))
            return false;
        if (message.msg_flags & MSG_CTRUNC) {
            errno = EMFILE;
            return false;
        }
        done += (size_t)got;
    }
    return true;
}

bool io_close_others(const int *keep, size_t count)
{
    for (int first = 3;;) {
        int next = INT_MAX;
        for (size_t i = 0; i < count; i++)
            if (keep[i] >= first && keep[i] < next)
                next = keep[i];
        if (next > first && !system_close_range(first, next - 1))
            return false;
        if (next == INT_MAX)
            return true;
        first = next + 1;
    }
}

const char *io_path_of(struct arena *arena, int fd)
{
    char path[PATH_MAX];
    struct stat opened;
    struct stat named;
    bool found = system_fd_path(fd, path) && path[0] == '/' && fstat(fd, &opened) == 0 &&
                 lstat(path, &named) == 0 && opened.st_dev == named.st_dev &&
                 opened.st_ino == named.st_ino;
    return found ? text_copy(arena, path) : NULL;
}
