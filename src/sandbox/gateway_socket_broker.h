/* The socket broker: over a channel (io_channel), the gateway requests new sockets from init,
 * inside the sandbox. A socket stays in the network namespace where it was created, whichever
 * process uses it. This is the only network code that init runs. Init reads one byte per request,
 * and returns only unbound sockets; once the command has started, only TCP sockets. */
#pragma once

#include <stdbool.h>

enum broker_socket {
    BROKER_TCP,
    BROKER_TCP6,
    BROKER_UDP,
    BROKER_ROUTE,    /* NETLINK_ROUTE */
    BROKER_NETFILTER /* NETLINK_NETFILTER */
};

/* Called by init after the loopback is up and before the command starts. Serves requests until the
 * gateway is listening and confined. Returns false if the gateway failed; gateway_stop then gives
 * the supervisor the reason. */
bool socket_broker_serve_setup(int broker);

/* Called by init whenever the channel is readable after that. Never blocks. Returns false if the
 * gateway has exited; the caller must then stop polling the channel and close it. */
bool socket_broker_serve(int broker);

/* Called by the gateway, from one thread at a time. Returns a socket, or -1. EPIPE
 * means that init has exited. */
int socket_broker_request(int broker, enum broker_socket kind);
bool socket_broker_send_ready(int broker);
