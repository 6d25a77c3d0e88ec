/* One end of a connection, with the bytes that were read from it and not yet used. Run by the
 * gateway. False leaves the cause in errno, as hub_wait does. */
#pragma once

#include "net/gateway_state.h"
#include "net/http_head.h"

#include <sys/types.h>

/* Pages that are never touched cost nothing. So set it up with peer_open rather than by zeroing,
 * and keep it off the stack, whose every page -fstack-clash-protection touches. */
struct peer {
    int fd;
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

/* One recv(2) behind the pending bytes. EMSGSIZE says that there is no room. */
ssize_t peer_receive(struct peer *peer);

/* Waits for at least one more byte. The end of the input is EPIPE. */
bool peer_fill(const struct gateway_state *state, struct peer *peer, nanos deadline);

/* Waits until the pending bytes start with a whole HTTP head, and gives its length. */
bool peer_await_head(const struct gateway_state *state, struct peer *peer, size_t *length);

bool peer_send(const struct gateway_state *state, struct peer *peer, const void *bytes,
               size_t length);
bool peer_send_text(const struct gateway_state *state, struct peer *peer, const char *text);

/* Ends the output, and briefly reads what still comes. Closing with input unread would reset the
 * connection, and might take the last answer with it. */
void peer_linger(const struct gateway_state *state, struct peer *peer);
