/* The plain services of os_compat.h, on Linux. */
#include "base/os_compat.h"

#include "base/clock.h"
#include "base/io.h"

#include <errno.h>
#include <sched.h>
#include <sha2.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

bool system_close_range(int first, int last)
{
    if (syscall(SYS_close_range, first, last, 0) == 0)
        return true;
    /* The call came with Linux 5.9, and older container profiles refuse it. */
    AUTO_CLOSEDIR DIR *open_fds = io_open_directory(AT_FDCWD, "/proc/self/fd");
    if (!open_fds)
        return false;
    for (const struct dirent *entry; (entry = io_next_entry(open_fds));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd >= first && fd <= last && fd != dirfd(open_fds))
            io_close(&fd);
    }
    return errno == 0;
}

static bool read_link(const char *link, char path[PATH_MAX])
{
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

bool system_fd_path(int fd, char path[PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return read_link(link, path);
}

bool system_own_path(char path[PATH_MAX])
{
    return read_link("/proc/self/exe", path);
}

bool system_poll(struct pollfd *fds, size_t count, int64_t nanoseconds)
{
    int64_t wait = nanoseconds < 0 ? 0 : nanoseconds;
    struct timespec timeout = {wait / SECOND, wait % SECOND};
    for (size_t i = 0; i < count; i++)
        fds[i].revents = 0;
    return ppoll(fds, count, wait == INT64_MAX ? NULL : &timeout, NULL) >= 0 || errno == EINTR;
}

int system_watch_signals(const sigset_t *signals)
{
    if (sigprocmask(SIG_BLOCK, signals, NULL) < 0)
        return -1;
    return signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

int system_next_signal(int fd)
{
    struct signalfd_siginfo info;
    return read(fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

int64_t system_birth_time(const char *path)
{
    struct statx status;
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status) == 0 &&
                   (status.stx_mask & STATX_BTIME)
               ? status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec
               : 0;
}

bool system_syncfs(int fd)
{
    return syncfs(fd) == 0;
}

unsigned system_cpu_count(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return CPU_SETSIZE; /* it fails only on a machine that has more */
    return (unsigned)CPU_COUNT(&allowed);
}

void system_digest(const void *bytes, size_t length, char digest[DIGEST_SIZE])
{
    SHA256Data(bytes, length, digest);
}

const char *system_unique_name(struct arena *arena)
{
    unsigned long long noise = 0;
    /* getrandom fails early in a boot. Callers create the name exclusively, so the time will do. */
    if (getrandom(&noise, sizeof noise, GRND_NONBLOCK) != sizeof noise)
        noise = (unsigned long long)clock_now();
    return text_format(arena, "%d-%0*llx", getpid(), UNIQUE_NAME_DIGITS, noise);
}
