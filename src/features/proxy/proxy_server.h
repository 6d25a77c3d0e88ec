/* Serves one client of the proxy. The first byte distinguishes SOCKS5 from HTTP (CONNECT or plain).
 * Runs in the gateway. The client is the command, and is not trusted. */
#pragma once

#include "features/proxy/peer_buffer.h"

/* `server` must have a descriptor of -1. It holds each request's outgoing connection in turn. */
void proxy_serve(struct gateway_state *state, struct peer *client, struct peer *server);

/* The error response for a request. A zeroed struct means success. */
struct proxy_error {
    enum http_status status;
    const char *message;
};

/* Connects `server`, whose descriptor must be -1, to the target, or to the upstream proxy that
 * upstream_for selects. With `tunnel`, the upstream proxy has also accepted a CONNECT to the
 * target. Checks the name, resolves it once, and connects only to an allowed address. All of the
 * proxy's outgoing connections are made here. */
struct proxy_error proxy_connect(struct gateway_state *state, struct arena *arena,
                                 const struct endpoint *target, bool tunnel, struct peer *server);

/* Reads the next response head from `server`. `name` identifies the server in error messages. */
struct proxy_error proxy_read_response(struct gateway_state *state, struct arena *arena,
                                       struct peer *server, const char *name, const char *method,
                                       struct http_response *response);

/* Builds the error "cannot ACTION NAME: ..." from errno. */
struct proxy_error proxy_error_from_errno(struct arena *arena, const char *action,
                                          const char *name);
