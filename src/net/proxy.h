/* Serves one client of the proxy: HTTP CONNECT, plain HTTP or SOCKS5, told apart by the first byte.
 * Run by the gateway. The client is the command, and is not trusted. */
#pragma once

#include "net/peer.h"

void proxy_serve(struct hub *hub, struct peer *client);
