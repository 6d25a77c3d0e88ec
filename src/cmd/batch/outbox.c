/* Reports that wait; see outbox.h. */
#include "cmd/batch/outbox.h"

#include "run/hostfile.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

enum {
    MAX_HELD_REPORTS = 1024,
    MAX_HELD_BYTES = 16 << 20
};

struct outbox outbox_make(struct arena *arena, const struct batch *batch, int fd)
{
    size_t size = MAX_HELD_REPORTS + batch->places;
    return (struct outbox){.fd = fd,
                           .to_file = hostfile_is_regular(fd),
                           .keep_order = batch->keep_order,
                           .ring = arena_alloc(arena, size, sizeof(struct finished)),
                           .size = size};
}

bool outbox_has_room(const struct outbox *outbox)
{
    return outbox->fd < 0 ||
           (outbox->owed - outbox->sent < outbox->size && outbox->held_bytes < MAX_HELD_BYTES);
}

uint64_t outbox_promise(struct outbox *outbox)
{
    return outbox->owed++;
}

void outbox_put(struct outbox *outbox, const struct finished *done)
{
    uint64_t turn = outbox->keep_order ? done->turn : outbox->received;
    struct finished *slot = &outbox->ring[turn % outbox->size];
    *slot = *done;
    outbox->received++;
    outbox->held_bytes += done->length;
    if (outbox->fd < 0)
        arena_release(&slot->arena);
}

bool outbox_is_ready(const struct outbox *outbox)
{
    return outbox->fd >= 0 && outbox->ring[outbox->sent % outbox->size].text;
}

/* The descriptor's flags are the caller's, so it may block; but once poll says that it has room, it
 * has room for PIPE_BUF bytes. */
bool outbox_send(struct outbox *outbox)
{
    struct finished *next = &outbox->ring[outbox->sent % outbox->size];
    size_t left = next->length - outbox->offset;
    ssize_t written = write(outbox->fd, next->text + outbox->offset,
                            outbox->to_file || left < PIPE_BUF ? left : PIPE_BUF);
    if (written < 0)
        return errno == EINTR || errno == EAGAIN;
    outbox->offset += (size_t)written;
    if (outbox->offset == next->length) {
        outbox->held_bytes -= next->length;
        outbox->offset = 0;
        outbox->sent++;
        arena_release(&next->arena);
        next->text = NULL;
    }
    return true;
}

void outbox_close(struct outbox *outbox)
{
    for (size_t i = 0; i < outbox->size; i++)
        arena_release(&outbox->ring[i].arena);
    outbox->fd = -1;
}
