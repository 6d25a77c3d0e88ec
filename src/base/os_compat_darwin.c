/* The plain services of os_compat.h, on macOS. */
#include "base/os_compat.h"

#include "base/clock.h"
#include "base/io.h"

#include <CommonCrypto/CommonDigest.h>
#include <errno.h>
#include <libproc.h>
#include <stdlib.h>
#include <sys/event.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

bool system_close_range(int first, int last)
{
    int bytes = proc_pidinfo(getpid(), PROC_PIDLISTFDS, 0, NULL, 0);
    AUTO_FREE struct proc_fdinfo *open_fds = bytes > 0 ? malloc((size_t)bytes) : NULL;
    if (!open_fds || (bytes = proc_pidinfo(getpid(), PROC_PIDLISTFDS, 0, open_fds, bytes)) <= 0)
        return false;
    for (size_t i = 0; i < (size_t)bytes / sizeof *open_fds; i++)
        if (open_fds[i].proc_fd >= first && open_fds[i].proc_fd <= last)
            io_close(&open_fds[i].proc_fd);
    return true;
}

bool system_fd_path(int fd, char path[PATH_MAX])
{
    return fcntl(fd, F_GETPATH, path) == 0;
}

bool system_own_path(char path[PATH_MAX])
{
    return proc_pidpath(getpid(), path, PATH_MAX) > 0;
}

static bool select_instead(struct pollfd *fds, size_t count, int milliseconds)
{
    struct timeval timeout = {milliseconds / 1000, milliseconds % 1000 * 1000};
    fd_set readable;
    fd_set writable;
    FD_ZERO(&readable);
    FD_ZERO(&writable);
    for (struct pollfd *one = fds; one < fds + count; one++) {
        one->revents = 0;
        if (one->fd >= FD_SETSIZE) {
            errno = EMFILE;
            return false;
        }
        if (one->fd >= 0 && one->events & POLLIN)
            FD_SET(one->fd, &readable);
        if (one->fd >= 0 && one->events & POLLOUT)
            FD_SET(one->fd, &writable);
    }
    if (select(FD_SETSIZE, &readable, &writable, NULL, milliseconds < 0 ? NULL : &timeout) < 0)
        return errno == EINTR;
    for (struct pollfd *one = fds; one < fds + count; one++)
        if (one->fd >= 0)
            one->revents = (short)(one->events & ((FD_ISSET(one->fd, &readable) ? POLLIN : 0) |
                                                  (FD_ISSET(one->fd, &writable) ? POLLOUT : 0)));
    return true;
}

/* Here poll(2) reports a hang-up only to those who ask for input or for it, and answers POLLNVAL
 * for devices such as /dev/tty, which select(2) does serve. */
bool system_poll(struct pollfd *fds, size_t count, int64_t nanoseconds)
{
    int64_t wait = smaller(larger(nanoseconds, 0), INT_MAX * MILLISECOND);
    int milliseconds = nanoseconds == NEVER ? -1 : (int)((wait + MILLISECOND - 1) / MILLISECOND);
    for (size_t i = 0; i < count; i++) {
        fds[i].revents = 0;
        if (fds[i].events == 0)
            fds[i].events = POLLHUP;
    }
    if (poll(fds, (nfds_t)count, milliseconds) < 0)
        return errno == EINTR;
    for (size_t i = 0; i < count; i++)
        if (fds[i].revents & POLLNVAL)
            return select_instead(fds, count, milliseconds);
    return true;
}

int system_watch_signals(const sigset_t *signals)
{
    AUTO_CLOSE int queue = kqueue();
    if (queue < 0 || fcntl(queue, F_SETFD, FD_CLOEXEC) < 0)
        return -1;
    for (int signo = 1; signo < NSIG; signo++) {
        struct kevent change = {
            .ident = (uintptr_t)signo, .filter = EVFILT_SIGNAL, .flags = EV_ADD};
        if (sigismember(signals, signo) && kevent(queue, &change, 1, NULL, 0, NULL) < 0)
            return -1;
    }
    return sigprocmask(SIG_BLOCK, signals, NULL) < 0 ? -1 : io_take(&queue);
}

static bool take_pending(int signo)
{
    sigset_t set;
    if (sigpending(&set) < 0 || !sigismember(&set, signo))
        return false;
    sigemptyset(&set);
    sigaddset(&set, signo);
    return sigwait(&set, &signo) == 0;
}

/* kqueue records each signal that is sent, even an ignored one, and leaves it pending. A stop
 * signal that is no longer pending has already stopped the process. */
int system_next_signal(int fd)
{
    for (struct kevent event; kevent(fd, NULL, 0, &event, 1, &(struct timespec){0}) == 1;) {
        int signo = (int)event.ident;
        if (take_pending(signo) || (signo != SIGTSTP && signo != SIGTTIN && signo != SIGTTOU))
            return signo;
    }
    return 0;
}

int64_t system_birth_time(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 ? clock_from_timespec(status.st_birthtimespec) : 0;
}

bool system_syncfs(int fd)
{
    sync();
    return fcntl(fd, F_FULLFSYNC) == 0;
}

unsigned system_cpu_count(void)
{
    return (unsigned)larger(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

void system_digest(const void *bytes, size_t length, char digest[DIGEST_SIZE])
{
    unsigned char sum[CC_SHA256_DIGEST_LENGTH];
    CC_SHA256_CTX state;
    CC_SHA256_Init(&state);
    for (size_t done = 0, step = 0; done < length; done += step) {
        step = length - done < UINT32_MAX ? length - done : UINT32_MAX;
        CC_SHA256_Update(&state, (const char *)bytes + done, (CC_LONG)step);
    }
    CC_SHA256_Final(sum, &state);
    for (size_t i = 0; i < sizeof sum; i++)
        snprintf(digest + 2 * i, DIGEST_SIZE - 2 * i, "%02x", sum[i]);
}

const char *system_unique_name(struct arena *arena)
{
    unsigned long long noise = 0;
    arc4random_buf(&noise, sizeof noise);
    return text_format(arena, "%d-%0*llx", getpid(), UNIQUE_NAME_DIGITS, noise);
}
