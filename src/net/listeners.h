/* The gateway's listening sockets. It opens them from the plan, before it confines itself and
 * before the command starts. */
#pragma once

#include "net/gateway_state.h"

struct listener {
    int fd;
    enum listener_kind {
        LISTENER_PROXY,
        LISTENER_TO_HOST,   /* allow_port */
        LISTENER_TO_SANDBOX /* publish */
    } kind;
    int family;    /* of the loopback address that it listens on */
    uint16_t port; /* that it leads to */
};

typedef VEC(struct listener) listeners;

/* Also hands over the listeners of pass_listener. False keeps the errno of what failed. */
bool listeners_open(struct gateway_state *state, struct arena *arena, listeners *opened,
                    struct error *error);
