/* The well: a channel (io_channel) over which the gateway, outside, draws new sockets from init,
 * inside. A socket belongs to the network namespace that it was made in, wherever it is used
 * later. This is all of the network code that init runs; it takes one byte at a time from the
 * gateway, and gives nothing but unbound TCP sockets. */
#pragma once

#include <stdbool.h>

/* For init, once the loopback is up and before the command starts. Blocks until the gateway
 * listens and has confined itself. If it is false the gateway has failed, and gateway_stop gives
 * the supervisor the reason. */
bool well_serve_setup(int broker);

/* For init, whenever the well is readable afterwards. Never blocks. If it is false the gateway is
 * gone: stop polling the well, and close it. */
bool well_serve(int broker);

/* For the gateway, one thread at a time. A socket of `family`, or -1; EPIPE says that init is gone.
 */
int socket_broker_request(int broker, int family);
bool socket_broker_send_ready(int broker);
