/* Opens a FIFO; see fifo.h.
 *
 * O_NONBLOCK cannot serve: a reader would see end-of-file until a writer came, and poll(2) does not
 * show a peer's open(2). So a child process blocks in open(2), and sends the descriptor back. */
#include "run/fifo.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "run/supervisor.h"

#include <errno.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void interrupt_only(int signo)
{
    (void)signo;
}

/* Runs in the child. SIGALRM interrupts open(2) so that the child can check the deadline, and
 * whether sbx was killed. It tries at least once, however short the timeout is. */
static int open_until(const char *path, int flags, nanos deadline, pid_t parent)
{
    const struct timeval interval = {.tv_usec = 20 * MILLISECOND / MICROSECOND};
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    if (sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt_only}, NULL) < 0 ||
        sigprocmask(SIG_UNBLOCK, &alarm_only, NULL) < 0 ||
        setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL) < 0)
        return -1;
    do {
        int fd = open(path, flags);
        if (fd >= 0 || errno != EINTR)
            return fd;
    } while (clock_now() < deadline && getppid() == parent);
    errno = ETIMEDOUT;
    return -1;
}

/* Returns the child's descriptor, or -1 with the child's errno, or with EINTR after a signal. */
static int await_child(const struct fifo_wait *wait, int channel)
{
    struct pollfd fds[] = {{.fd = channel, .events = POLLIN},
                           {.fd = wait->signals, .events = POLLIN}};
    while (!fds[0].revents) {
        if (!system_poll(fds, COUNT(fds), NEVER))
            return -1;
        for (int signo; (signo = system_next_signal(wait->signals));)
            if (supervisor_stops_on(signo)) {
                wait->outcome->stop_signal = signo;
                errno = EINTR;
                return -1;
            }
    }
    int cause = 0;
    int fd = -1;
    if (io_receive(channel, &cause, sizeof cause, &fd, 1) && fd < 0)
        errno = cause;
    return fd;
}

static int open_in_child(const struct fifo_wait *wait, const char *path, int flags)
{
    nanos deadline = wait->timeout == UNLIMITED ? NEVER : wait->began + wait->timeout;
    pid_t parent = getpid();
    int ends[2];
    if (!io_channel(ends))
        return -1;
    AUTO_CLOSE int channel = ends[0];
    pid_t child = fork();
    if (child == 0) {
        int fd = open_until(path, flags, deadline, parent);
        int cause = errno;
        _exit(!io_send(ends[1], &cause, sizeof cause, &fd, fd >= 0));
    }
    io_close(&ends[1]);
    if (child < 0)
        return -1;
    int fd = await_child(wait, channel);
    int cause = errno;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    errno = cause;
    return fd;
}

static void record_timeout(struct arena *arena, const struct fifo_wait *wait, const char *path,
                           int flags)
{
    wait->outcome->verdict = VERDICT_TIMEOUT;
    wait->outcome->exit_info.hit[LIMIT_TIMEOUT] = true;
    wait->outcome->message =
        text_format(arena, "timeout limit of %s exceeded: no process opened the FIFO %s for %s",
                    units_format(arena, key_get(KEY_TIMEOUT)->type, wait->timeout), path,
                    (flags & O_ACCMODE) == O_RDONLY ? "writing" : "reading");
}

int fifo_open(struct arena *arena, const struct fifo_wait *wait, const char *path, int flags)
{
    int fd = open_in_child(wait, path, flags);
    if (fd >= 0 || (errno != ETIMEDOUT && errno != EINTR))
        return fd;
    if (wait->outcome->error.count == 0 && errno == ETIMEDOUT)
        record_timeout(arena, wait, path, flags);
    else if (wait->outcome->error.count == 0)
        outcome_judge(arena, wait->outcome);
    errno = ECANCELED;
    return -1;
}
