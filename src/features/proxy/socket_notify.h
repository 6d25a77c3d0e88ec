/* A network for a command that has no network namespace. The supervisor is notified of socket(2),
 * bind(2), listen(2) and connect(2), and carries them out on sockets of its own making; see
 * socket_notify_linux.c. Connections that leave the loopback are passed to the gateway. */
#pragma once

#include "features/proxy/gateway_shared_state.h"
#include "features/proxy/peer_buffer.h"

struct supervisor;

/* One datagram to the gateway, which comes with the accepted end of the command's connection. */
struct passed_client {
    struct in6_addr address; /* that the command connected to */
    uint16_t port;
};

/* Gives up the gateway's end of the channel for those datagrams. Returns -1 if the run has none. */
int socket_notify_take_channel(struct supervisor *s);

/* passed_clients.c, which runs in the gateway. */

bool passed_clients_is_channel(int fd);

/* Like accept(2), on the channel. */
int passed_clients_receive(int channel, struct endpoint *target);

/* Acts as the proxy, as the name server or as a relay, whichever `target` calls for. */
void passed_clients_serve(struct gateway_state *state, struct peer *client, struct peer *server,
                          const struct endpoint *target);
