/* The hooks through which a feature takes part in a run. The core calls them and never names a
 * feature; features/features.c has the list. They run in the supervisor, and each may be NULL. */
#pragma once

#include "run/options.h"

#include <poll.h>

struct supervisor;

enum {
    MAX_FEATURE_FDS = 272 /* that all features together may poll */
};

/* A connection out of the sandbox, or a request on one, as the network gateway saw it. */
struct gateway_connection {
    const char *target; /* HOST:PORT */
    const char *method; /* both are NULL unless the gateway read an HTTP request */
    const char *path;
    uint16_t client_port; /* of the command's socket, or 0 */
    bool allowed;
};

struct feature {
    size_t state_size; /* zeroed for each launch, and passed to the hooks below as `state` */

    /* Once in a run, before it is planned. */
    void (*begin)(struct supervisor *s);
    /* Before each launch. It may change `s->spec` and `s->launch`. False adds to the outcome's
     * error, and nothing is launched. */
    bool (*prepare)(void *state, struct supervisor *s);
    /* Fills in the descriptors to wait for and returns their number. It may lower `*until`. */
    size_t (*poll)(void *state, struct pollfd *fds, nanos *until);
    /* After each wait, with those descriptors. */
    void (*event)(void *state, struct supervisor *s, const struct pollfd *fds);
    /* For each message from init. A feature that keeps the descriptor sets `*fd` to -1. */
    void (*message)(void *state, struct supervisor *s, const struct message *message, int *fd);
    /* For each connection that the gateway reports, up to the gateway's own `finish`. */
    void (*connection)(void *state, const struct gateway_connection *connection);
    /* Once the sandbox is gone, if `prepare` was called. `s->started` says whether anything ran. */
    void (*finish)(void *state, struct supervisor *s);
};
