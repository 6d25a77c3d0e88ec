/* Listening on and connecting TCP sockets, none of which blocks. Run by the gateway, on addresses
 * that have been allowed. Failure leaves the cause in errno. */
#pragma once

#include "net/gateway_state.h"

enum {
    MAX_ADDRESSES = 8
};

struct addresses {
    size_t count;
    struct endpoint items[MAX_ADDRESSES];
};

enum side {
    SIDE_HOST,
    SIDE_SANDBOX
};

bool tcp_listen(int fd, const struct endpoint *address);

/* Readies a connected socket for relaying. */
bool tcp_prepare(int fd);

/* Makes the coming close a reset, so that the peer does not take a cut for a proper end. */
void tcp_reset_on_close(int fd);

/* Connects to whichever address answers first, giving each a short head start on the next. It gives
 * up when `cancel`, unless that is -1, becomes readable. */
int tcp_connect(struct gateway_state *state, enum side side, const struct addresses *addresses,
                int cancel);
