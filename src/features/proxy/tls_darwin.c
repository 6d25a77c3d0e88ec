/* The gateway terminates no TLS on macOS, where the back end refuses the keys that need it. */
#include "features/proxy/tls.h"

#include <errno.h>

static const char unsupported[] = "the gateway terminates TLS only on Linux";

struct tls_context *tls_context_open(struct arena *arena, const struct trust_plan *trust,
                                     struct error *error)
{
    (void)arena, (void)trust;
    error_add(error, false, "%s", unsupported);
    return NULL;
}

const char *tls_accept(const struct gateway_state *state, struct arena *arena, struct peer *client,
                       const struct endpoint *target)
{
    (void)state, (void)arena, (void)client, (void)target;
    return unsupported;
}

const char *tls_connect(const struct gateway_state *state, struct peer *server,
                        const struct endpoint *target)
{
    (void)state, (void)server, (void)target;
    return unsupported;
}

ssize_t tls_receive(struct tls *tls, void *bytes, size_t length)
{
    return tls_send(tls, bytes, length);
}

ssize_t tls_send(struct tls *tls, const void *bytes, size_t length)
{
    (void)tls, (void)bytes, (void)length;
    errno = ENOTSUP;
    return -1;
}

bool tls_shutdown(struct tls *tls)
{
    return tls_send(tls, NULL, 0) == 0;
}

void tls_free(struct tls *tls)
{
    (void)tls;
}
