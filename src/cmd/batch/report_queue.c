/* The bounded queue of reports that are not yet written; see job_scheduler.h. */
#include "cmd/batch/job_scheduler.h"

#include "run/open_host_file.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

enum {
    MAX_HELD_REPORTS = 1024,
    MAX_HELD_BYTES = 16 << 20
};

struct report_queue report_queue_make(struct arena *arena, const struct batch *batch, int fd)
{
    size_t size = MAX_HELD_REPORTS + batch->slots;
    return (struct report_queue){.fd = fd,
                                 .to_file = hostfile_is_regular(fd),
                                 .ring = arena_alloc(arena, size, sizeof(struct job_result)),
                                 .size = size};
}

/* The job whose report is due next must always start, or those held after it would never leave. */
bool report_queue_has_room(const struct report_queue *queue, uint64_t sequence)
{
    uint64_t ahead = (queue->keep_order ? sequence : queue->started) - queue->sent;
    return queue->fd < 0 || ahead == 0 ||
           (ahead < queue->size && queue->held_bytes < MAX_HELD_BYTES);
}

void report_queue_put(struct report_queue *queue, const struct job_result *done)
{
    uint64_t sequence = queue->keep_order ? done->job->sequence : queue->received;
    struct job_result *slot = &queue->ring[sequence % queue->size];
    *slot = *done;
    queue->received++;
    queue->held_bytes += done->reply.length;
    if (queue->fd < 0)
        arena_release(&slot->arena);
}

void report_queue_skip_missing(struct report_queue *queue)
{
    while (queue->fd >= 0 && queue->held_bytes > 0 && !report_queue_is_ready(queue))
        queue->sent++;
}

bool report_queue_is_ready(const struct report_queue *queue)
{
    return queue->fd >= 0 && queue->ring[queue->sent % queue->size].text;
}

/* The caller's descriptor may be blocking, but after POLLOUT it accepts PIPE_BUF bytes. */
bool report_queue_send(struct report_queue *queue)
{
    struct job_result *next = &queue->ring[queue->sent % queue->size];
    size_t left = next->reply.length - queue->offset;
    ssize_t written = write(queue->fd, next->text + queue->offset,
                            queue->to_file || left < PIPE_BUF ? left : PIPE_BUF);
    if (written < 0)
        return errno == EINTR || errno == EAGAIN;
    queue->offset += (size_t)written;
    if (queue->offset == next->reply.length) {
        queue->held_bytes -= next->reply.length;
        queue->offset = 0;
        queue->sent++;
        arena_release(&next->arena);
        next->text = NULL;
    }
    return true;
}

void report_queue_close(struct report_queue *queue)
{
    for (size_t i = 0; i < queue->size; i++)
        arena_release(&queue->ring[i].arena);
    queue->fd = -1;
}
