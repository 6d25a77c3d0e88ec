/* The sandbox's name server. It answers a query for an allowed name with a synthetic address, from
 * which the gateway recovers the name when the command connects. It never forwards a query. Runs in
 * the gateway; any thread may call these functions. */
#pragma once

#include "features/proxy/dns_message.h"
#include "features/proxy/gateway_shared_state.h"

/* Returns the length of the response, or 0 if there is none. Reports a name that is refused. */
size_t dns_stub_answer(struct gateway_state *state, const uint8_t *bytes, size_t length,
                       uint16_t client_port, uint8_t response[DNS_MAX_BYTES]);

/* Answers one datagram that is waiting on the nonblocking UDP socket `fd`. */
void dns_stub_serve(struct gateway_state *state, int fd);

/* Returns the name that `address` was given out for, with the same port; or else `address`. */
struct endpoint dns_stub_target(struct gateway_state *state, const struct endpoint *address);
