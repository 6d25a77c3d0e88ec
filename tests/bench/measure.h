/* What the benchmarks share: timing a command, and summing samples up. */
#pragma once

#include "base/clock.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* The line that a user would otherwise write. */
#define PLAIN_BWRAP                                                                                \
    "bwrap --unshare-all --die-with-parent --new-session --ro-bind / / --proc /proc --dev /dev "   \
    "--tmpfs /tmp --tmpfs /run"

/* The wall time of one run with no input or output, or -1 if it did not exit with `expected`.
 * `files`, unless NULL, are opened as descriptors 3 and up. */
static inline nanos measure_run_with(const char *const *argv, const char *const *files,
                                     int expected)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < 3; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    for (int i = 0; files && files[i]; i++)
        posix_spawn_file_actions_addopen(&actions, 3 + i, files[i], O_RDONLY, 0);
    pid_t pid = 0;
    int status = 0;
    nanos began = clock_now();
    bool ran = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ) == 0 &&
               waitpid(pid, &status, 0) == pid;
    nanos time = clock_now() - began;
    posix_spawn_file_actions_destroy(&actions);
    return ran && WIFEXITED(status) && WEXITSTATUS(status) == expected ? time : -1;
}

static inline nanos measure_run(const char *const *argv, int expected)
{
    return measure_run_with(argv, NULL, expected);
}

static inline int measure_order(const void *a, const void *b)
{
    return (*(const nanos *)a > *(const nanos *)b) - (*(const nanos *)a < *(const nanos *)b);
}

/* In milliseconds. It sorts the samples. */
static inline double measure_percentile(nanos *samples, size_t count, size_t percent)
{
    qsort(samples, count, sizeof *samples, measure_order);
    size_t index = (count - 1) * percent / 100;
    return (double)samples[index] / MILLISECOND;
}

/* $BENCH_SCALE, or 1: what to multiply the number of rounds by. */
static inline size_t measure_rounds(size_t usual)
{
    const char *scale = getenv("BENCH_SCALE");
    return (size_t)((double)usual * (scale ? strtod(scale, NULL) : 1)) + 1;
}
