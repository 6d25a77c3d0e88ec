/* Reports that wait for their turn, or for their reader. It is bounded: while it is full, no job
 * starts. Runs in the front. */
#pragma once

#include "cmd/batch/worker_pool.h"

struct report_queue {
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

struct report_queue report_queue_make(struct arena *arena, const struct batch *batch, int fd);

bool report_queue_has_room(const struct report_queue *report_queue);

/* Promises a report, and returns its turn. */
uint64_t report_queue_promise(struct report_queue *report_queue);

/* Takes the report's arena over. */
void report_queue_put(struct report_queue *report_queue, const struct finished *done);

/* Whether there is something to write once `fd` has room. */
bool report_queue_is_ready(const struct report_queue *report_queue);

/* Writes once, without blocking. False leaves the cause in errno. */
bool report_queue_send(struct report_queue *report_queue);

/* Drops what is held, and all that comes later. */
void report_queue_close(struct report_queue *report_queue);
