/* What sessions ask of Linux; see socket_and_proc.h. A process's name is never searched for fields.
 */
#include "cmd/session/socket_and_proc.h"

#include "base/io.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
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
    const struct timeval patience = {.tv_sec = 5};
    AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
                   setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0
               ? io_take(&fd)
               : -1;
}

bool session_is_uncovered(const char *path)
{
    struct statx file;
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC, 0, &file) == 0 &&
           !(file.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

bool session_list_processes(struct arena *arena, const struct process_tree *tree, processes *list)
{
    pids all = {0};
    struct proc_stat process;
    if (!process_tree_list(tree, arena, &all))
        return false;
    vec_each (pid, &all)
        if (procfs_stat(*pid, &process)) /* otherwise it has gone */
            vec_push(arena, list, process);
    return true;
}

nanos session_age_of(const struct proc_stat *process)
{
    return larger(clock_read(CLOCK_BOOTTIME) - process->started_at, 0);
}

int64_t session_share_of(const struct proc_stat *process)
{
    char text[2048];
    if (!procfs_read(process->pid, "smaps_rollup", text, sizeof text))
        return process->resident_pages * getpagesize();
    return 1024 * (procfs_number(text, "\nPss_Anon:") + procfs_number(text, "\nPss_Shmem:") +
                   procfs_number(text, "\nSwapPss:"));
}

strings session_arguments_of(struct arena *arena, pid_t pid)
{
    char text[4096] = "";
    strings words = {0};
    AUTO_CLOSE int fd = open(text_format(arena, "/proc/%d/cmdline", pid), O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    for (const char *at = text; at - text < length; at += strlen(at) + 1)
        vec_push(arena, &words, text_copy(arena, at));
    return words;
}
