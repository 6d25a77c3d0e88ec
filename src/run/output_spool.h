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

    struct byte_range extent; /* last found to hold no hole */
    struct byte_range freed;  /* copied, and then punched out by sbx */
    int64_t window;           /* how many copied bytes stay in the spool, while there is space */
    int64_t allocated;        /* at the last check */
    bool was_read;            /* the command has read or mapped the spool */

    nanos full_since; /* when the spool was first seen at file_size, or NEVER */
    nanos interval;
    nanos next_check;
    const char *warning; /* why the host file may differ from what the command wrote, or NULL */
};

/* If the host file's file system is nearly full, a spool would accept what that file cannot hold.
 */
bool spool_has_room(int host);

/* Returns a descriptor for the command, or -1 if there is no room for a spool. `directory` is the
 * only one to try, or NULL. */
int spool_open(struct arena *arena, struct spool *spool, struct pump *pump, const char *directory,
               const struct spec_options *options);

/* If there is a spool and `next_check` has come, copies a bounded amount and sets the next. */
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

/* An unnamed file on the file system of `directory`, or -1. With `may_name`, it may have a name
 * there for a moment. With `on_disk`, a file system in memory is refused. */
int spool_create(struct arena *arena, const char *directory, bool may_name, bool on_disk);
bool spool_punch_hole(int fd, struct byte_range range);
bool spool_is_open_elsewhere(int fd);
