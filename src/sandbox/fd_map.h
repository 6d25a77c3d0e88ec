/* The descriptors that the command gets, its private terminal among them. Runs in init. */
#pragma once

#include "spec/spec.h"

struct passing_fd {
    int number;
    int fd;
    int original; /* what `fd` was reopened from, or -1 */
};

struct passing {
    VEC(struct passing_fd) fds;
    int master; /* both -1 without a terminal */
    int terminal;
};

/* Makes the terminal, as init's controlling one, and reopens the read-only files. */
bool passed_prepare(struct arena *arena, const struct task *task, struct passing *passing,
                    struct error *error);

/* Puts each descriptor at its number. Runs in the command's process. */
bool passed_install(const struct passing *passing, struct error *error);

/* Closes init's copies, so that a pipe ends when the command closes it. */
void passed_release(struct passing *passing);

void passed_set_foreground(const struct passing *passing, pid_t group);

/* Leaves each reopened file's original where the command stopped reading. */
void passed_finish(struct passing *passing);
