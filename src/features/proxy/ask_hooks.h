/* The state of feature_ask, which puts the gateway's questions to the user. Runs in the supervisor,
 * and does not trust the gateway. */
#pragma once

#include "features/proxy/gateway_changes.h"
#include "run/ask.h"

struct host_questions {
    struct asker asker;
    /* A session's server sets these, to store each answer. */
    void (*answered)(void *context, enum change_kind kind, const char *target);
    void *context;

    /* The rest is private. */
    int channel;
    const char *target; /* of the open question */
    unsigned count;
};
