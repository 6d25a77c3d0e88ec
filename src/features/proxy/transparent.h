/* Transparent relaying: leads the connections of programs that ignore the proxy variables to the
 * gateway. Runs in the gateway, which owns the sandbox's user namespace and so may configure its
 * network namespace through sockets from the socket broker.
 *
 * None of this grants access. The namespace still has only a loopback interface, and the rules
 * decide about each connection after the gateway has accepted it. */
#pragma once

#include "features/proxy/gateway_shared_state.h"

/* Opens the DNS stub's socket, adds routes, and redirects connections to the proxy's port. Without
 * nftables it listens on a few ports instead. Call it after the plan's other listeners are open. */
bool transparent_open(struct gateway_state *state, struct arena *arena, listeners *opened,
                      struct error *error);

/* Finds the name or address that the client accepted on `fd` connected to. Returns false if that is
 * a port of the sandbox's own loopback, such as the proxy's. */
bool transparent_target(struct gateway_state *state, const struct listener *listener, int fd,
                        struct endpoint *target);

/* netlink_linux.c. Failures set errno. */

/* As "ip route add local BLOCK dev lo", on a NETLINK_ROUTE socket. */
bool netlink_add_local_route(int fd, const struct cidr *block);

/* As "ip address add ADDRESS dev lo", on the same socket. */
bool netlink_add_address(int fd, const struct in6_addr *address);

/* Makes nftables redirect each TCP connection of `family` to `port` on the loopback address, unless
 * its destination is already a loopback address. `fd` is a NETLINK_NETFILTER socket. */
bool netlink_redirect_tcp(int fd, int family, uint16_t port);
