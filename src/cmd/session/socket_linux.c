/* The Unix socket in a session's directory; see server.h. It is reached through /proc/self/fd,
 * because the directory's path may not fit in sun_path. */
#include "cmd/session/server.h"

#include "base/io.h"
#include "base/path_directories.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un address_in(int directory)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", directory);
    return address;
}

int session_listen(int directory)
{
    AUTO_UMASK mode_t mask = path_own_umask();
    struct sockaddr_un address = address_in(directory);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && (unlinkat(directory, "socket", 0) == 0 || errno == ENOENT) &&
                   bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                   listen(fd, SOMAXCONN) == 0
               ? io_take(&fd)
               : -1;
}

int session_connect(int directory)
{
    struct sockaddr_un address = address_in(directory);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? io_take(&fd)
                                                                                    : -1;
}

bool session_is_owner(int connection)
{
    struct ucred peer;
    struct stat own;
    struct stat theirs;
    char path[64];
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return false;
    snprintf(path, sizeof path, "/proc/%d/ns/user", peer.pid);
    return peer.uid == geteuid() && stat("/proc/self/ns/user", &own) == 0 &&
           stat(path, &theirs) == 0 && own.st_ino == theirs.st_ino;
}

int session_accept(int listener)
{
    const struct timeval timeout = {.tv_sec = 5};
    AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
                   setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0
               ? io_take(&fd)
               : -1;
}
