/* Opens the host files that a run's options name. They may lie where an earlier run could write, so
 * no link is followed out of a writable directory and no open in one can block. Runs in the
 * supervisor. */
#pragma once

#include "plan/writable_dirs.h"
#include "run/fifo.h"

/* `flags` is O_RDONLY, or O_WRONLY to create; neither truncates. `option` is for messages. Returns
 * -1 after an error. */
int hostfile_open(struct arena *arena, const char *cwd, const strings *writable_dirs,
                  const char *option, const char *path, int flags, struct error *error);

/* Likewise, but `wait`, unless it is NULL, bounds the wait for a FIFO's other end. If that is given
 * up, it returns -1 and adds no error; see fifo.h. */
int hostfile_open_waiting(struct arena *arena, const char *cwd, const strings *writable_dirs,
                          const char *option, const char *path, int flags,
                          const struct fifo_wait *wait, struct error *error);

/* Each compares two files by device and inode. */
bool hostfile_is_at(const struct stat *file, const char *path);
bool hostfile_is_open_as(const struct stat *file, int fd);
bool hostfile_same(int a, int b);
bool hostfile_is(int fd, const char *path);

bool hostfile_is_regular(int fd);

/* Truncates a regular file, unless it was named as a stream that is in use, like /dev/stderr. */
bool hostfile_empty(int fd);
