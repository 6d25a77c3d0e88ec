/* The state that the gateway's threads share. Each connection has its own thread, so that a slow
 * DNS lookup or peer delays no other connection. */
#pragma once

#include "features/proxy/gateway_event.h"
#include "policy/network_rules.h"

#include <pthread.h>
#include <stdatomic.h>

struct gateway_limits {
    unsigned connections;
    nanos head_time;    /* to receive a request or response head, from its first byte */
    nanos connect_time; /* to try all the addresses of a target */
    nanos idle_time;    /* how long a proxied connection may carry no data */
};

struct gateway_state {
    const struct network_plan *plan;
    struct gateway_limits limits;

    int supervisor; /* the channel to the supervisor; readable once the run has ended */
    pthread_mutex_t supervisor_lock;
    int broker;
    pthread_mutex_t broker_lock;

    atomic_uint connections;
    atomic_uint lookups; /* connections that are waiting for the resolver */
    atomic_uint pipes;
};

enum side {
    SIDE_HOST,
    SIDE_SANDBOX
};

/* Sends an event to the supervisor, or exits if that fails. `allow` may be NULL. */
void state_report(struct gateway_state *state, enum gateway_event_kind kind, const char *target,
                  const char *message, const char *allow);

/* Returns a new TCP socket in the host's or the sandbox's network namespace, or -1. */
int state_socket(struct gateway_state *state, enum side side, int family);

/* Waits for poll events on `fd`. Fails with ETIMEDOUT, or with ECANCELED when the run has ended. */
bool state_wait(const struct gateway_state *state, int fd, short events, nanos deadline);
