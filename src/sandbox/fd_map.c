/* The descriptors that the command gets; see fd_map.h. */
#include "sandbox/fd_map.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool open_terminal(const struct task_options *options, struct passing *passing,
                          struct error *error)
{
    const char *name = NULL;
    passing->master = posix_openpt(O_RDWR | O_NOCTTY);
    if (passing->master < 0 || fcntl(passing->master, F_SETFD, FD_CLOEXEC) < 0 ||
        grantpt(passing->master) < 0 || unlockpt(passing->master) < 0 ||
        !(name = ptsname(passing->master)) ||
        (passing->terminal = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        ioctl(passing->terminal, TIOCSCTTY, 0) < 0 ||
        tcsetattr(passing->terminal, TCSANOW, &options->modes) < 0 ||
        ioctl(passing->terminal, TIOCSWINSZ, &options->window) < 0)
        return fail_errno(error, "cannot make a terminal for the command");
    return true;
}

static bool reopen(struct arena *arena, struct passing_fd *passed, struct error *error)
{
    struct stat given;
    struct stat found;
    passed->original = passed->fd;
    passed->fd = open(text_format(arena, TASK_INPUTS "/%d", passed->number),
                      O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    off_t offset = lseek(passed->original, 0, SEEK_CUR);
    if (passed->fd < 0 || offset < 0 || lseek(passed->fd, offset, SEEK_SET) < 0 ||
        fcntl(passed->fd, F_SETFL, 0) < 0 || fcntl(passed->original, F_SETFD, FD_CLOEXEC) < 0 ||
        fstat(passed->original, &given) < 0 || fstat(passed->fd, &found) < 0)
        return fail_errno(error, "cannot pass descriptor %d read-only", passed->number);
    return (given.st_dev == found.st_dev && given.st_ino == found.st_ino) ||
           fail(error, "the file on descriptor %d was replaced during set-up", passed->number);
}

bool passed_prepare(struct arena *arena, const struct task *task, struct passing *passing,
                    struct error *error)
{
    *passing = (struct passing){.master = -1, .terminal = -1};
    if (task->options.has_terminal && !open_terminal(&task->options, passing, error))
        return false;
    int highest = STDERR_FILENO;
    vec_each (given, &task->passed)
        highest = given->number > highest ? given->number : highest;

    vec_each (given, &task->passed) {
        /* Above every target, so that installing one cannot close another. */
        int from = given->fd == THE_TERMINAL ? passing->terminal : given->fd;
        struct passing_fd passed = {given->number, fcntl(from, F_DUPFD_CLOEXEC, highest + 1), -1};
        if (passed.fd < 0)
            return fail_errno(error, "cannot pass descriptor %d", given->number);
        if (given->reopen && !reopen(arena, &passed, error))
            return false;
        vec_push(arena, &passing->fds, passed);
    }

    /* What is left at the old numbers is the caller's, and must not reach the command. A kept
     * descriptor's own number stays taken, so that nothing of init's lands there. */
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (size_t i = 0; i < task->passed.count; i++) {
        const struct passed *given = &task->passed.items[i];
        if (nothing < 0 || dup2(nothing, given->number) < 0 ||
            (given->fd > STDERR_FILENO &&
             (dup2(nothing, given->fd) < 0 || fcntl(given->fd, F_SETFD, FD_CLOEXEC) < 0)))
            return fail_errno(error, "cannot set descriptor %d aside", given->number);
    }
    return true;
}

bool passed_install(const struct passing *passing, struct error *error)
{
    vec_each (passed, &passing->fds)
        if (dup2(passed->fd, passed->number) < 0)
            return fail_errno(error, "cannot pass descriptor %d", passed->number);
    return true;
}

void passed_release(struct passing *passing)
{
    io_close(&passing->master);
    vec_each (passed, &passing->fds)
        if (passed->original < 0)
            io_close(&passed->fd);
}

void passed_set_foreground(const struct passing *passing, pid_t group)
{
    if (passing->terminal >= 0)
        tcsetpgrp(passing->terminal, group); /* it fails only once the group or terminal is gone */
}

void passed_finish(struct passing *passing)
{
    vec_each (passed, &passing->fds)
        if (passed->original >= 0)
            lseek(passed->original, lseek(passed->fd, 0, SEEK_CUR), SEEK_SET);
    io_close(&passing->terminal);
}
