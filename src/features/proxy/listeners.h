/* The gateway's listening sockets. The gateway opens them as the plan says, before it confines
 * itself and before the command starts. */
#pragma once

#include "features/proxy/gateway_state.h"

struct listener {
    int fd;
    enum listener_kind {
        LISTENER_PROXY,
        LISTENER_TO_HOST,   /* allow_port */
        LISTENER_TO_SANDBOX /* publish */
    } kind;
    int family;    /* of the loopback address that it listens on */
    uint16_t port; /* the port that connections are forwarded to */
};

typedef VEC(struct listener) listeners;

/* Also sends each pass_listener socket to its receiver. On failure, errno holds the cause. */
bool listeners_open(struct gateway_state *state, struct arena *arena, listeners *opened,
                    struct error *error);
