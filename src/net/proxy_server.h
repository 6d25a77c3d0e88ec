/* Serves one client of the proxy: HTTP CONNECT, plain HTTP or SOCKS5, told apart by the first byte.
 * Run by the gateway. The client is the command, and is not trusted. */
#pragma once

#include "net/peer_buffer.h"

/* `server` is open on -1, and is room for the other end of each request. */
void proxy_serve(struct gateway_state *state, struct peer *client, struct peer *server);
