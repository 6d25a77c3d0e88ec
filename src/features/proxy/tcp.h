/* Listens on and connects TCP sockets without blocking. Runs in the gateway, on addresses that have
 * already been allowed. On failure, errno holds the cause. */
#pragma once

#include "features/proxy/gateway_state.h"

enum {
    MAX_ADDRESSES = 8
};

struct addresses {
    size_t count;
    struct endpoint items[MAX_ADDRESSES];
};

bool tcp_listen(int fd, const struct endpoint *address);

/* Sets O_NONBLOCK and TCP_NODELAY, for relaying. */
bool tcp_prepare(int fd);

/* Makes close(2) send a reset, so that the peer does not mistake a failure for end-of-file. */
void tcp_reset_on_close(int fd);

/* Starts an attempt on each address in turn, a short delay apart, and returns the first socket that
 * connects. Gives up when `cancel` becomes readable; pass -1 for none. */
int tcp_connect(struct gateway_state *state, enum side side, const struct addresses *addresses,
                int cancel);
