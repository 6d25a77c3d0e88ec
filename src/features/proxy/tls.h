/* TLS on a peer's nonblocking socket. Runs in the gateway. After a handshake, the functions of
 * peer_buffer.h and relay.h carry the peer's plain text. */
#pragma once

#include "features/proxy/peer_buffer.h"

/* Loads OpenSSL, creates the run's CA and writes the plan's bundles. Call it before the gateway
 * confines itself. Returns NULL on failure. */
struct tls_context *tls_context_open(struct arena *arena, const struct trust_plan *trust,
                                     struct error *error);

/* Each performs a handshake, which starts with the peer's pending bytes, and returns NULL or the
 * cause of the failure. tls_accept presents a certificate for `target`, and fails if the client's
 * SNI names another host. tls_connect verifies that the server's certificate is valid for it. */
const char *tls_accept(const struct gateway_state *state, struct arena *arena, struct peer *client,
                       const struct endpoint *target);
const char *tls_connect(const struct gateway_state *state, struct peer *server,
                        const struct endpoint *target);

/* These return what recv(2) and send(2) would. After EAGAIN, send at least the same bytes again. */
ssize_t tls_receive(struct tls *tls, void *bytes, size_t length);
ssize_t tls_send(struct tls *tls, const void *bytes, size_t length);

/* Sends the close_notify alert. Fails with EAGAIN if the socket is full. */
bool tls_shutdown(struct tls *tls);
void tls_free(struct tls *tls);
