/* Buffered I/O on one end of a connection; see peer_buffer.h. */
#include "features/proxy/peer_buffer.h"

#include "base/io.h"
#include "features/proxy/tls.h"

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
    peer->tls = NULL;
    peer->start = peer->end = 0;
}

void peer_close(struct peer *peer)
{
    if (peer->tls)
        tls_free(peer->tls);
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
    char *free_space = peer->bytes + peer->end;
    ssize_t got = peer->tls ? tls_receive(peer->tls, free_space, room)
                            : recv(peer->fd, free_space, room < READ_SIZE ? room : READ_SIZE, 0);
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

ssize_t peer_send_some(struct peer *peer, const void *bytes, size_t length)
{
    return peer->tls ? tls_send(peer->tls, bytes, length)
                     : send(peer->fd, bytes, length, MSG_NOSIGNAL);
}

bool peer_send(const struct gateway_state *state, struct peer *peer, const void *bytes,
               size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t sent = peer_send_some(peer, (const char *)bytes + done, length - done);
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

bool peer_shutdown(const struct gateway_state *state, struct peer *peer)
{
    while (peer->tls && !tls_shutdown(peer->tls))
        if (errno != EAGAIN ||
            !state_wait(state, peer->fd, POLLOUT, clock_now() + state->limits.idle_time))
            return false;
    return shutdown(peer->fd, SHUT_WR) == 0;
}

void peer_linger(const struct gateway_state *state, struct peer *peer)
{
    if (!peer_shutdown(state, peer))
        return;
    nanos deadline = clock_now() + LINGER_TIME;
    do
        peer->start = peer->end;
    while (clock_until(deadline) > 0 && peer_fill(state, peer, deadline));
}
