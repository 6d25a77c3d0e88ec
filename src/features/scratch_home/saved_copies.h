/* The saved copies of what scratch homes discarded: one directory for each run, in state_discarded.
 * It holds the files under their paths relative to home. Runs unconfined. */
#pragma once

#include "base/text.h"

#include <stdint.h>
#include <sys/stat.h>

enum {
    SAVED_RUN_BYTES = 64 << 20,
    SAVED_TOTAL_BYTES = 1 << 30,
    SAVED_DAYS = 7
};

/* One run's copy. Nothing is made on disk until a file is added. */
struct saved {
    struct arena *arena;
    const char *parent; /* NULL if there is no state directory */
    const char *path;   /* NULL until it is made */
    int fd;             /* -1 until then */
    int64_t bytes;
};

bool saved_has_room(const struct saved *copy, int64_t size);

/* Adds a regular file, or a symbolic link whose target is `content`. False leaves errno set. */
bool saved_add(struct saved *copy, const char *name, const struct stat *status,
               const struct buffer *content);

/* Removes the expired copies, and the oldest of the others if all together are too large. */
void saved_close_and_expire(struct saved *copy);
