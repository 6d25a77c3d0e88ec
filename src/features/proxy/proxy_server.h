/* Serves one client of the proxy. The first byte distinguishes SOCKS5 from HTTP (CONNECT or plain).
 * Runs in the gateway. The client is the command, and is not trusted. */
#pragma once

#include "features/proxy/peer_buffer.h"

/* `server` must have a descriptor of -1. It holds each request's outgoing connection in turn. */
void proxy_serve(struct gateway_state *state, struct peer *client, struct peer *server);
