/* Stands in for an output that is a regular file. With the host file's own descriptor, the command
 * could read it, truncate it, change its mode or pass output_size. So it gets an unnamed file, the
 * spool, which the supervisor copies to the host file as it grows. Runs in the supervisor, and
 * trusts nothing about the spool's size or content, which the command can change at any time. */
#pragma once

#include "run/stream_copy.h"

enum {
    SPOOL_TAIL_BYTES = 256
};

struct byte_range {
    off_t from;
    off_t to;
};

struct spool {
    struct pump *pump; /* the host file, the limits and the capture; NULL if there is no spool */
    struct arena *arena;
    int fd;
    int command_fd; /* shares its offset and flags with the command's descriptor */
    char *buffer;

    off_t size;   /* at the last check */
    off_t copied; /* how much of the spool has been sent to the host file */
    off_t base;   /* where the spool's first byte is in the host file */
    off_t placed; /* how much lies there in one piece, and so can be rewritten */
    bool appends; /* the host file has O_APPEND or another writer, so it can only grow */
    bool discards;

    uint64_t checksum;           /* of what was copied, less what was freed */
    char tail[SPOOL_TAIL_BYTES]; /* the last bytes copied */
    size_t tail_length;

    off_t examined;               /* up to here, each block has been freed or kept for good */
    VEC(struct byte_range) freed; /* holes that sbx punched, in order */
    int64_t may_keep;             /* how much more binary data may stay in the spool */

    int64_t file_limit;
    nanos full_since; /* when the spool was first seen at file_limit, or NEVER */
    nanos interval;
    nanos next_check;
    const char *warning; /* why the host file may differ from what the command wrote, or NULL */
};

/* Returns a descriptor for the command, or -1 if no directory can hold a spool. `directory` is the
 * only one to try, or NULL. With `on_disk`, a file system in memory does not count. */
int spool_open(struct arena *arena, struct spool *spool, struct pump *pump, const char *directory,
               bool on_disk);

/* Copies a bounded amount of new output, and sets `next_check`. */
void spool_step(struct spool *spool);

/* Once the command has ended: carries over what it rewrote or truncated. Then call spool_flush
 * until it returns false, to copy the rest. */
void spool_finish(struct spool *spool);
bool spool_flush(struct spool *spool);

/* Whether the spool has reached file_size, so that any further write has failed with EFBIG. */
bool spool_is_full(const struct spool *spool);

/* Closes the spool. If another process still has it open, returns a descriptor for spool_discard;
 * otherwise -1. */
int spool_detach(struct spool *spool);
void spool_close(struct spool *spool);

/* Empties a detached spool. Returns false once no other process has it open. */
bool spool_discard(int fd);

/* Each system's own file has the rest. */

bool spool_is_supported(void);

/* An unnamed file on the file system of `directory`, or -1. With `may_name`, it may have a name
 * there for a moment. */
int spool_create(struct arena *arena, const char *directory, bool may_name, bool on_disk);
/* Opens the same file again, with an offset of its own. */
int spool_reopen(struct arena *arena, int fd, int flags);
bool spool_punch_hole(int fd, struct byte_range range);
bool spool_is_open_elsewhere(int fd);
