/* The hooks through which a feature takes part in a run. The core calls them and never names a
 * feature; features/features.c has the list. They run in the supervisor, and each may be NULL. */
#pragma once

#include "run/options.h"

#include <poll.h>

struct supervisor;

enum {
    MAX_FEATURE_FDS = 264 /* that all features together may poll */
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
    /* Once the sandbox is gone, if `prepare` was called. `s->started` says whether anything ran. */
    void (*finish)(void *state, struct supervisor *s);
};
