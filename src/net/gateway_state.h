/* What the gateway's threads share. Each connection has a thread, so that a slow lookup or peer
 * holds up nothing else. */
#pragma once

#include "net/access_check.h"
#include "net/gateway_event.h"
#include "net/rules.h"

#include <pthread.h>
#include <stdatomic.h>

struct gateway_limits {
    unsigned connections;
    nanos head_time;    /* for the head of a request or of a response, from its first byte */
    nanos connect_time; /* for all the addresses of a target */
    nanos idle_time;    /* for a proxied connection on which no byte moves */
};

struct gateway_state {
    const struct network_plan *plan;
    struct gateway_limits limits;

    int supervisor; /* readable once the run is over */
    pthread_mutex_t supervisor_lock;
    int broker;
    pthread_mutex_t broker_lock;

    atomic_uint connections;
    atomic_uint lookups; /* connections that are waiting for the resolver */
    atomic_uint pipes;
};

void state_report(struct gateway_state *state, enum gateway_event_kind kind, const char *target,
                  const char *message);
void state_report_blocked(struct gateway_state *state, const char *target,
                          struct access_refusal refusal);

/* A new socket in the sandbox's network namespace, or -1. */
int state_sandbox_socket(struct gateway_state *state, int family);

/* Waits for poll events on `fd`. False with ETIMEDOUT, or with ECANCELED when the run is over. */
bool state_wait(const struct gateway_state *state, int fd, short events, nanos deadline);
