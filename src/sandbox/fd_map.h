/* The descriptors that the command gets, its private terminal among them. Runs in init. */
#pragma once

#include "base/error.h"
#include "spec/spec.h"

struct mapped_fd {
    int number;
    int fd;
    int original; /* what `fd` was reopened from, or -1 */
};

struct fd_map {
    VEC(struct mapped_fd) fds;
    int master; /* both -1 without a terminal */
    int terminal;
};

/* Makes the terminal, as init's controlling one, and reopens the read-only files. */
bool fd_map_open(struct arena *arena, const struct spec *spec, struct fd_map *fd_map,
                 struct error *error);

/* Closes init's copies, so that a pipe ends when the command closes it. */
void fd_map_release(struct fd_map *fd_map);

void fd_map_set_foreground(const struct fd_map *fd_map, pid_t group);

/* Seeks the original of each reopened file to where the command stopped reading. */
void fd_map_finish(struct fd_map *fd_map);
