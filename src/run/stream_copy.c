/* Copies the command's bytes; see stream_copy.h. They are never interpreted. */
#include "run/stream_copy.h"

#include "base/io.h"
#include "run/open_host_file.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    PUMP_BYTES = 64 << 10,
    MAX_CAPTURED_BYTES = 64 << 20
};

struct pump pump_make(int from, int to)
{
    return (struct pump){.from = from,
                         .to = to,
                         .to_file = to >= 0 && hostfile_is_regular(to),
                         .unread = UNLIMITED,
                         .own = {.left = UNLIMITED}};
}

struct pollfd pump_wants(const struct pump *pump)
{
    return pump->start < pump->end ? (struct pollfd){.fd = pump->to, .events = POLLOUT}
                                   : (struct pollfd){.fd = pump->from, .events = POLLIN};
}

static size_t allow(struct byte_limit *limit, size_t length)
{
    if (!limit || limit->left == UNLIMITED)
        return length;
    limit->exceeded |= (int64_t)length > limit->left;
    length = (size_t)smaller((int64_t)length, limit->left);
    limit->left -= (int64_t)length;
    return length;
}

size_t pump_admit(struct arena *arena, struct pump *pump, const char *bytes, size_t length)
{
    size_t allowed = allow(&pump->own, allow(pump->shared, length));
    struct captured *captured = pump->captured;
    pump->admitted += (int64_t)allowed;
    if (captured) {
        size_t kept =
            (size_t)smaller((int64_t)allowed, MAX_CAPTURED_BYTES - (int64_t)captured->bytes.length);
        buffer_add(arena, &captured->bytes, bytes ? bytes : arena_alloc(arena, kept + 1, 1), kept);
        captured->truncated |= kept < length;
    }
    return allowed;
}

void pump_take_back(struct pump *pump, int64_t kept, int64_t passed)
{
    pump->admitted -= passed - kept;
    if (pump->own.left != UNLIMITED)
        pump->own.left += passed - kept;
    if (pump->shared && pump->shared->left != UNLIMITED)
        pump->shared->left += passed - kept;
    if (pump->captured && (int64_t)pump->captured->bytes.length > kept) {
        pump->captured->bytes.length = (size_t)kept;
        pump->captured->bytes.data[kept] = '\0';
    }
}

static size_t strip_returns(char *bytes, size_t length)
{
    size_t kept = 0;
    for (size_t i = 0; i < length; i++)
        if (bytes[i] != '\r' || i + 1 == length || bytes[i + 1] != '\n')
            bytes[kept++] = bytes[i];
    return kept;
}

static void fill(struct arena *arena, struct pump *pump, bool last)
{
    /* Read onto the stack first: most pumps never carry a byte, and so need no buffer. */
    char first[PIPE_BUF];
    ssize_t got = pump->unread <= 0 ? 0
                  : pump->bytes     ? read(pump->from, pump->bytes, PUMP_BYTES)
                                    : read(pump->from, first, sizeof first);
    if (got < 0 && (errno == EINTR || (errno == EAGAIN && !last)))
        return;
    if (got <= 0) {
        io_close(&pump->from);
        return;
    }
    pump->unread -= got;
    if (!pump->bytes)
        pump->bytes = memcpy(arena_alloc(arena, PUMP_BYTES, 1), first, (size_t)got);

    size_t length = pump_admit(arena, pump, pump->bytes, (size_t)got);
    pump->start = 0;
    pump->end = pump->to < 0          ? 0
                : pump->strip_returns ? strip_returns(pump->bytes, length)
                                      : length;
}

/* The destination's flags are the caller's, so it may block; but once poll says that it has room,
 * it has room for PIPE_BUF bytes. */
static void drain(struct pump *pump)
{
    size_t length = pump->end - pump->start;
    ssize_t written = write(pump->to, pump->bytes + pump->start,
                            pump->to_file || length < PIPE_BUF ? length : PIPE_BUF);
    if (written >= 0) {
        pump->start += (size_t)written;
    } else if (errno != EINTR && errno != EAGAIN) {
        /* Closing the pipe gives the command SIGPIPE or EPIPE, as it would get outside. */
        pump->failure = errno;
        pump->start = pump->end;
        io_close(&pump->from);
    }
}

void pump_step(struct arena *arena, struct pump *pump, bool last)
{
    if (pump->start < pump->end)
        drain(pump);
    else if (pump->from >= 0)
        fill(arena, pump, last);
}
