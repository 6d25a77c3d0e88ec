/* Descriptors: reading and writing in full, passing over a socket, closing by scope. A function
 * that returns false or -1 leaves the cause in errno. Used by every process. */
#pragma once

#include "base/text.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/types.h>

/* Each closes what is open, marks it closed, and keeps errno. */
void io_close(int *fd);
void io_close_file(FILE **file);
void io_close_directory(DIR **directory);

#define AUTO_CLOSE __attribute__((cleanup(io_close)))
#define AUTO_FCLOSE __attribute__((cleanup(io_close_file)))
#define AUTO_CLOSEDIR __attribute__((cleanup(io_close_directory)))

/* Returns the descriptor and sets `*fd` to -1, so that AUTO_CLOSE leaves it open. */
int io_take(int *fd);

bool io_write_all(int fd, const void *bytes, size_t length);

/* Add to `content` up to the end of the input. Past `limit` bytes they fail with EFBIG. */
bool io_read_all(struct arena *arena, int fd, size_t limit, struct buffer *content);
bool io_read_file(struct arena *arena, int at, const char *path, size_t limit,
                  struct buffer *content);

/* For the kernel's small files: one read into `text`, which it ends with a NUL; one write. */
bool io_read_small(int at, const char *path, char *text, size_t size);
bool io_write_small(int at, const char *path, const char *text);

/* Replaces a file in one step, durably: a reader sees the old content or the new. */
bool io_replace_file(const char *path, const void *bytes, size_t length, mode_t mode);

/* Opens a directory with O_NOFOLLOW. */
DIR *io_open_directory(int at, const char *path);
/* The next entry other than "." and "..". At the end it returns NULL with errno 0. */
struct dirent *io_next_entry(DIR *directory);

bool io_set_nonblocking(int fd);

/* Both ends are close-on-exec. The channel is a pair of Unix stream sockets. */
bool io_pipe(int ends[2]);
bool io_channel(int ends[2]);

enum {
    IO_MAX_FDS = 8
};

/* Sends or receives exactly `length` bytes over a Unix stream socket, with up to IO_MAX_FDS
 * descriptors. Unused slots of `fds` are set to -1. End-of-file fails with EPIPE. */
bool io_send(int socket, const void *bytes, size_t length, const int *fds, size_t fd_count);
bool io_receive(int socket, void *bytes, size_t length, int *fds, size_t fd_count);

/* Closes every descriptor above 2 but those in `keep`, where negative ones are ignored. */
bool io_close_others(const int *keep, size_t count);

/* The path that a descriptor was opened by, or NULL. */
const char *io_path_of(struct arena *arena, int fd);
