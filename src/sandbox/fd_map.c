/* The command's descriptors and terminal; see fd_map.h. It trusts the spec. */
#include "sandbox/fd_map.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool open_terminal(const struct spec_options *options, struct fd_map *fd_map,
                          struct error *error)
{
    const char *name = NULL;
    fd_map->master = posix_openpt(O_RDWR | O_NOCTTY);
    if (fd_map->master < 0 || fcntl(fd_map->master, F_SETFD, FD_CLOEXEC) < 0 ||
        grantpt(fd_map->master) < 0 || unlockpt(fd_map->master) < 0 ||
        !(name = ptsname(fd_map->master)) ||
        (fd_map->terminal = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        ioctl(fd_map->terminal, TIOCSCTTY, 0) < 0 ||
        tcsetattr(fd_map->terminal, TCSANOW, &options->modes) < 0 ||
        ioctl(fd_map->terminal, TIOCSWINSZ, &options->window) < 0)
        return fail_errno(error, "cannot make a terminal for the command");
    return true;
}

static bool reopen(struct arena *arena, struct mapped_fd *mapped, struct error *error)
{
    struct stat given;
    struct stat found;
    mapped->original = mapped->fd;
    mapped->fd = open(text_format(arena, SPEC_INPUTS_DIR "/%d", mapped->number),
                      O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    off_t offset = lseek(mapped->original, 0, SEEK_CUR);
    if (mapped->fd < 0 || offset < 0 || lseek(mapped->fd, offset, SEEK_SET) < 0 ||
        fcntl(mapped->fd, F_SETFL, 0) < 0 || fcntl(mapped->original, F_SETFD, FD_CLOEXEC) < 0 ||
        fstat(mapped->original, &given) < 0 || fstat(mapped->fd, &found) < 0)
        return fail_errno(error, "cannot pass descriptor %d read-only", mapped->number);
    return (given.st_dev == found.st_dev && given.st_ino == found.st_ino) ||
           fail(error, "the file on descriptor %d was replaced during set-up", mapped->number);
}

bool fd_map_open(struct arena *arena, const struct spec *spec, struct fd_map *fd_map,
                 struct error *error)
{
    *fd_map = (struct fd_map){.master = -1, .terminal = -1};
    if (spec->options.has_terminal && !open_terminal(&spec->options, fd_map, error))
        return false;
    int highest = STDERR_FILENO;
    vec_each (given, &spec->fds)
        highest = given->number > highest ? given->number : highest;

    vec_each (given, &spec->fds) {
        /* Above every target, so that installing one cannot close another. */
        int from = given->fd == FD_TERMINAL ? fd_map->terminal : given->fd;
        struct mapped_fd mapped = {given->number, fcntl(from, F_DUPFD_CLOEXEC, highest + 1), -1};
        if (mapped.fd < 0)
            return fail_errno(error, "cannot pass descriptor %d", given->number);
        if (given->reopen && !reopen(arena, &mapped, error))
            return false;
        vec_push(arena, &fd_map->fds, mapped);
    }

    /* Replace the caller's descriptors with /dev/null, so that the command cannot inherit them and
     * no later descriptor of init's takes a target number. */
    AUTO_CLOSE int dev_null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (size_t i = 0; i < spec->fds.count; i++) {
        const struct fd_mapping *given = &spec->fds.items[i];
        if (dev_null < 0 || dup2(dev_null, given->number) < 0 ||
            (given->fd > STDERR_FILENO &&
             (dup2(dev_null, given->fd) < 0 || fcntl(given->fd, F_SETFD, FD_CLOEXEC) < 0)))
            return fail_errno(error, "cannot set descriptor %d aside", given->number);
    }
    return true;
}

void fd_map_release(struct fd_map *fd_map)
{
    io_close(&fd_map->master);
    vec_each (mapped, &fd_map->fds)
        if (mapped->original < 0)
            io_close(&mapped->fd);
}

void fd_map_set_foreground(const struct fd_map *fd_map, pid_t group)
{
    if (fd_map->terminal >= 0)
        tcsetpgrp(fd_map->terminal, group); /* it fails only once the group or terminal is gone */
}

void fd_map_finish(struct fd_map *fd_map)
{
    vec_each (mapped, &fd_map->fds)
        if (mapped->original >= 0)
            lseek(mapped->original, lseek(mapped->fd, 0, SEEK_CUR), SEEK_SET);
    io_close(&fd_map->terminal);
}
