/* From a target that the command asked for to a connection: checks the name, resolves it once,
 * checks the addresses, and connects to one that passed. Run by the gateway; every connection that
 * the proxy makes comes from here. */
#pragma once

#include "net/peer_buffer.h"

/* Why a request is not served. Zeroed, it means that it is. */
struct proxy_error {
    enum http_status status;
    const char *message;
};

/* Connects `server`, which is open on -1, to the target, or to the caller's proxy if upstream_for
 * says so. For a tunnel, that proxy has then connected to the target in turn. */
struct proxy_error proxy_connect(struct gateway_state *state, struct arena *arena,
                                 const struct endpoint *target, bool tunnel, struct peer *server);

/* Takes the next head from `server`, which `name` stands for in a refusal. */
struct proxy_error proxy_read_response(struct gateway_state *state, struct arena *arena,
                                       struct peer *server, const char *name, const char *method,
                                       struct http_response *response);

/* The refusal for what errno holds, after `doing` something with `name`. */
struct proxy_error proxy_error_from_errno(struct arena *arena, const char *action,
                                          const char *name);
