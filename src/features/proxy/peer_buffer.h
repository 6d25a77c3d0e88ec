/* A connected socket with a buffer of the bytes that were received but not yet consumed. Runs in
 * the gateway. On failure, errno holds the cause, including those of state_wait. */
#pragma once

#include "features/proxy/gateway_shared_state.h"
#include "features/proxy/http_head.h"

#include <sys/types.h>

/* Untouched pages use no memory. So initialize it with peer_init instead of zeroing it, and do not
 * put it on the stack, where -fstack-clash-protection touches every page. */
struct peer {
    int fd;
    struct tls *tls; /* NULL unless the gateway terminates TLS on the socket; see tls.h */
    size_t start;
    size_t end;
    char bytes[MAX_HEAD_BYTES];
};

void peer_init(struct peer *peer, int fd);
void peer_close(struct peer *peer);

static inline size_t peer_pending(const struct peer *peer)
{
    return peer->end - peer->start;
}

static inline const char *peer_bytes(const struct peer *peer)
{
    return peer->bytes + peer->start;
}

/* Appends to the pending bytes with one recv(2). Fails with EMSGSIZE if the buffer is full. */
ssize_t peer_receive(struct peer *peer);

/* Waits for at least one more byte. Fails with EPIPE at end-of-file. */
bool peer_fill(const struct gateway_state *state, struct peer *peer, nanos deadline);

/* Waits until the pending bytes start with a complete HTTP head, and stores its length. */
bool peer_await_head(const struct gateway_state *state, struct peer *peer, size_t *length);

/* One send(2), which does not wait. */
ssize_t peer_send_some(struct peer *peer, const void *bytes, size_t length);

bool peer_send(const struct gateway_state *state, struct peer *peer, const void *bytes,
               size_t length);
bool peer_send_text(const struct gateway_state *state, struct peer *peer, const char *text);

/* Shuts down the sending side. */
bool peer_shutdown(const struct gateway_state *state, struct peer *peer);

/* Does that, then discards input for a short time. Closing with unread input
 * would reset the connection, and the peer could lose the last response. */
void peer_linger(const struct gateway_state *state, struct peer *peer);
