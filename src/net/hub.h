/* What the gateway's threads share. Each connection has a thread, so that a slow lookup or peer
 * holds up nothing else. */
#pragma once

#include "net/access.h"
#include "net/event.h"
#include "net/rules.h"

#include <pthread.h>
#include <stdatomic.h>

struct hub_limits {
    unsigned connections;
    nanos head_time;    /* for the head of a request or of a response, from its first byte */
    nanos connect_time; /* for all the addresses of a target */
    nanos idle_time;    /* for a proxied connection on which no byte moves */
};

struct hub {
    const struct network_plan *plan;
    struct hub_limits limits;

    int supervisor; /* readable once the run is over */
    pthread_mutex_t supervisor_lock;
    int well;
    pthread_mutex_t well_lock;

    atomic_uint connections;
    atomic_uint lookups; /* connections that are waiting for the resolver */
    atomic_uint pipes;
};

void hub_tell(struct hub *hub, enum event_kind kind, const char *target, const char *message);
void hub_tell_blocked(struct hub *hub, const char *target, struct access_refusal refusal);

/* A new socket in the sandbox's network namespace, or -1. */
int hub_inside_socket(struct hub *hub, int family);

/* Waits for poll events on `fd`. False with ETIMEDOUT, or with ECANCELED when the run is over. */
bool hub_wait(const struct hub *hub, int fd, short events, nanos deadline);
