/* Reports that wait; see report_queue.h. */
#include "cmd/batch/report_queue.h"

#include "run/hostfile.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

enum {
    MAX_HELD_REPORTS = 1024,
    MAX_HELD_BYTES = 16 << 20
};

struct report_queue report_queue_make(struct arena *arena, const struct batch *batch, int fd)
{
    size_t size = MAX_HELD_REPORTS + batch->places;
    return (struct report_queue){.fd = fd,
                                 .to_file = hostfile_is_regular(fd),
                                 .keep_order = batch->keep_order,
                                 .ring = arena_alloc(arena, size, sizeof(struct finished)),
                                 .size = size};
}

bool report_queue_has_room(const struct report_queue *report_queue)
{
    return report_queue->fd < 0 || (report_queue->owed - report_queue->sent < report_queue->size &&
                                    report_queue->held_bytes < MAX_HELD_BYTES);
}

uint64_t report_queue_promise(struct report_queue *report_queue)
{
    return report_queue->owed++;
}

void report_queue_put(struct report_queue *report_queue, const struct finished *done)
{
    uint64_t turn = report_queue->keep_order ? done->turn : report_queue->received;
    struct finished *slot = &report_queue->ring[turn % report_queue->size];
    *slot = *done;
    report_queue->received++;
    report_queue->held_bytes += done->length;
    if (report_queue->fd < 0)
        arena_release(&slot->arena);
}

bool report_queue_is_ready(const struct report_queue *report_queue)
{
    return report_queue->fd >= 0 &&
           report_queue->ring[report_queue->sent % report_queue->size].text;
}

/* The descriptor's flags are the caller's, so it may block; but once poll says that it has room, it
 * has room for PIPE_BUF bytes. */
bool report_queue_send(struct report_queue *report_queue)
{
    struct finished *next = &report_queue->ring[report_queue->sent % report_queue->size];
    size_t left = next->length - report_queue->offset;
    ssize_t written = write(report_queue->fd, next->text + report_queue->offset,
                            report_queue->to_file || left < PIPE_BUF ? left : PIPE_BUF);
    if (written < 0)
        return errno == EINTR || errno == EAGAIN;
    report_queue->offset += (size_t)written;
    if (report_queue->offset == next->length) {
        report_queue->held_bytes -= next->length;
        report_queue->offset = 0;
        report_queue->sent++;
        arena_release(&next->arena);
        next->text = NULL;
    }
    return true;
}

void report_queue_close(struct report_queue *report_queue)
{
    for (size_t i = 0; i < report_queue->size; i++)
        arena_release(&report_queue->ring[i].arena);
    report_queue->fd = -1;
}
