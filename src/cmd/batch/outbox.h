/* Reports that wait for their turn, or for their reader. It is bounded: while it is full, no job
 * starts. Runs in the front. */
#pragma once

#include "cmd/batch/pool.h"

struct outbox {
    int fd; /* -1 drops the reports */
    bool to_file;
    bool keep_order;
    struct finished *ring;
    size_t size;
    uint64_t owed; /* each counts reports from the start of the batch */
    uint64_t received;
    uint64_t sent;
    size_t offset; /* into the report that is being sent */
    size_t held_bytes;
};

struct outbox outbox_make(struct arena *arena, const struct batch *batch, int fd);

bool outbox_has_room(const struct outbox *outbox);

/* Promises a report, and returns its turn. */
uint64_t outbox_promise(struct outbox *outbox);

/* Takes the report's arena over. */
void outbox_put(struct outbox *outbox, const struct finished *done);

/* Whether there is something to write once `fd` has room. */
bool outbox_is_ready(const struct outbox *outbox);

/* Writes once, without blocking. False leaves the cause in errno. */
bool outbox_send(struct outbox *outbox);

/* Drops what is held, and all that comes later. */
void outbox_close(struct outbox *outbox);
