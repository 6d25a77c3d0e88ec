/* The gateway's listening sockets. It opens them from the plan, before it confines itself and
 * before the command starts. */
#pragma once

#include "net/hub.h"

struct door {
    int fd;
    enum door_kind {
        DOOR_PROXY,
        DOOR_TO_HOST,   /* allow_port */
        DOOR_TO_SANDBOX /* publish */
    } kind;
    int family;    /* of the loopback address that it listens on */
    uint16_t port; /* that it leads to */
};

typedef VEC(struct door) doors;

/* Also hands over the listeners of pass_listener. False keeps the errno of what failed. */
bool doors_open(struct hub *hub, struct arena *arena, doors *opened, struct error *error);
