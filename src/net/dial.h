/* From a target that the command asked for to a connection: checks the name, resolves it once,
 * checks the addresses, and connects to one that passed. Run by the gateway; every connection that
 * the proxy makes comes from here. */
#pragma once

#include "net/peer.h"

/* Why a request is not served. Zeroed, it means that it is. */
struct refusal {
    enum http_status status;
    const char *message;
};

/* Connects `server`, which is open on -1, to the target, or to the caller's proxy if upstream_for
 * says so. For a tunnel, that proxy has then connected to the target in turn. */
struct refusal dial(struct hub *hub, struct arena *arena, const struct endpoint *target,
                    bool tunnel, struct peer *server);

/* Takes the next head from `server`, which `name` stands for in a refusal. */
struct refusal dial_read_response(struct hub *hub, struct arena *arena, struct peer *server,
                                  const char *name, const char *method,
                                  struct http_response *response);

/* The refusal for what errno holds, after `doing` something with `name`. */
struct refusal dial_failure(struct arena *arena, const char *doing, const char *name);
