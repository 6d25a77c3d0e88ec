/* Services whose system calls differ between Linux and macOS. Each system has its own
 * implementation; a function that returns false sets errno. */
#pragma once

#include "base/arena.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __APPLE__
#define O_PATH O_EVTONLY
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
extern char **environ;
#endif

bool system_close_range(int first, int last);
bool system_fd_path(int fd, char path[PATH_MAX]);

/* The path of the running executable. */
bool system_own_path(char path[PATH_MAX]);

/* poll(2) for up to `nanoseconds`, or without end for INT64_MAX. An interruption is no failure. */
bool system_poll(struct pollfd *fds, size_t count, int64_t nanoseconds);

/* Blocks the signals and returns a descriptor that is readable while one is pending, or -1.
 * system_next_signal takes one from it, and returns 0 when there is none. */
int system_watch_signals(const sigset_t *signals);
int system_next_signal(int fd);

/* When a file was created, in nanoseconds since the epoch; 0 if the file system does not say. */
int64_t system_birth_time(const char *path);

/* Flushes the file system that contains `fd` to disk. */
bool system_syncfs(int fd);

/* How many processors this process may run on. */
unsigned system_cpu_count(void);

/* SHA-256, as 64 hexadecimal digits and a NUL. */
enum {
    DIGEST_SIZE = 65
};
void system_digest(const void *bytes, size_t length, char digest[DIGEST_SIZE]);

/* A name that no other process has or can guess: the pid, a dash and random hexadecimal digits. */
enum {
    UNIQUE_NAME_DIGITS = 16
};
const char *system_unique_name(struct arena *arena);
