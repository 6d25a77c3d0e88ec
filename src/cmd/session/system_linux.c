/* What sessions ask of Linux; see system.h. A process's name is never searched for fields. */
#include "cmd/session/system.h"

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

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_THREADS = 20,
    STAT_STARTED = 22,
    STAT_RESIDENT = 24,
};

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

static bool read_process(struct arena *arena, pid_t pid, struct process *process)
{
    char text[1024];
    char *at = NULL;
    if (!io_read_small(AT_FDCWD, text_format(arena, "/proc/%d/stat", pid), text, sizeof text) ||
        !(at = strrchr(text, ')')) || strlen(at) < strlen(") S"))
        return false;
    char state = at[2];
    int64_t numbers[STAT_RESIDENT + 1] = {0};
    at += strlen(") S");
    for (size_t i = STAT_PARENT; i < COUNT(numbers); i++)
        numbers[i] = strtoll(at, &at, 10);
    nanos tick = SECOND / sysconf(_SC_CLK_TCK);
    *process = (struct process){
        .pid = pid,
        .parent = (pid_t)numbers[STAT_PARENT],
        .state = state,
        .threads = numbers[STAT_THREADS],
        .resident_bytes = numbers[STAT_RESIDENT] * getpagesize(),
        .cpu = (numbers[STAT_USER_TIME] + numbers[STAT_SYSTEM_TIME]) * tick,
        .age = larger(clock_read(CLOCK_BOOTTIME) - numbers[STAT_STARTED] * tick, 0)};
    return true;
}

bool session_list_processes(struct arena *arena, const struct process_tree *tree, processes *list)
{
    pids all = {0};
    struct process process;
    if (!process_tree_list(tree, arena, &all))
        return false;
    vec_each (pid, &all)
        if (read_process(arena, *pid, &process)) /* otherwise it has gone */
            vec_push(arena, list, process);
    return true;
}

int64_t session_share_of(struct arena *arena, const struct process *process)
{
    static const char *const labels[] = {"\nPss_Anon:", "\nPss_Shmem:", "\nSwapPss:"};
    char text[2048];
    int64_t bytes = 0;
    if (!io_read_small(AT_FDCWD, text_format(arena, "/proc/%d/smaps_rollup", process->pid), text,
                       sizeof text))
        return process->resident_bytes;
    for (size_t i = 0; i < COUNT(labels); i++) {
        const char *found = strstr(text, labels[i]);
        bytes += found ? strtoll(found + strlen(labels[i]), NULL, 10) << 10 : 0;
    }
    return bytes;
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
