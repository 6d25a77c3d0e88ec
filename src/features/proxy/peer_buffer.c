/* Buffered I/O on one end of a connection; see peer_buffer.h. */
#include "features/proxy/peer_buffer.h"

#include "base/io.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#define LINGER_TIME (2 * SECOND)

/* Reads are small, so that only a large head touches the buffer's other pages and uses memory. */
enum {
    READ_SIZE = 8 * 1024
};

void peer_init(struct peer *peer, int fd)
{
    peer->fd = fd;
    peer->start = peer->end = 0;
}

void peer_close(struct peer *peer)
{
    io_close(&peer->fd);
    peer_init(peer, -1);
}

ssize_t peer_receive(struct peer *peer)
{
    if (peer->start > 0) {
        memmove(peer->bytes, peer_bytes(peer), peer_pending(peer));
        peer->end -= peer->start;
        peer->start = 0;
    }
    size_t room = sizeof peer->bytes - peer->end;
    if (room == 0) {
        errno = EMSGSIZE;
        return -1;
    }
    ssize_t got = recv(peer->fd, peer->bytes + peer->end, room < READ_SIZE ? room : READ_SIZE, 0);
    peer->end += got > 0 ? (size_t)got : 0;
    return got;
}

bool peer_fill(const struct gateway_state *state, struct peer *peer, nanos deadline)
{
    ssize_t got = 0;
    while ((got = peer_receive(peer)) < 0)
        if (errno != EAGAIN || !state_wait(state, peer->fd, POLLIN, deadline))
            return false;
    if (got == 0)
        errno = EPIPE;
    return got > 0;
}

bool peer_await_head(const struct gateway_state *state, struct peer *peer, size_t *length)
{
    nanos deadline = clock_now() + state->limits.head_time;
    for (size_t searched = 0;;) {
        *length = http_head_length(peer_bytes(peer), peer_pending(peer), searched);
        searched = peer_pending(peer);
        if (*length > 0)
            return true;
        if (!peer_fill(state, peer, deadline))
            return false;
    }
}

bool peer_send(const struct gateway_state *state, struct peer *peer, const void *bytes,
               size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t sent = send(peer->fd, (const char *)bytes + done, length - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno != EAGAIN ||
                 !state_wait(state, peer->fd, POLLOUT, clock_now() + state->limits.idle_time))
            return false;
    }
    return true;
}

bool peer_send_text(const struct gateway_state *state, struct peer *peer, const char *text)
{
    return peer_send(state, peer, text, strlen(text));
}

void peer_linger(const struct gateway_state *state, struct peer *peer)
{
    nanos deadline = clock_now() + LINGER_TIME;
    if (shutdown(peer->fd, SHUT_WR) < 0)
        return;
    do
        peer->start = peer->end;
    while (clock_until(deadline) > 0 && peer_fill(state, peer, deadline));
}
