/* Serves a tunnel to a host that has a secret or an allow_request: terminates the client's TLS,
 * checks each request, and forwards it over TLS of the gateway's own; see proxy_server.h. */
#include "features/proxy/proxy_server.h"

#include "base/os_compat.h"
#include "features/proxy/inspect_request.h"
#include "features/proxy/relay.h"
#include "features/proxy/tls.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum {
    TLS_ALERT_RECORD = 21,
    TLS_HANDSHAKE_RECORD = 22
};

struct proxy_error proxy_inspect(struct proxy_connection *proxy, struct http_request *request)
{
    struct gateway_state *state = proxy->state;
    if (!access_is_inspected(state->plan, &request->target))
        return (struct proxy_error){0};
    /* deny_host comes first, so that no refusal suggests a line that would not help. */
    struct access_refusal refusal =
        access_check_target(&proxy->arena, state->plan, &request->target);
    if (!refusal.reason)
        refusal = inspect_request(&proxy->arena, state->plan, &state->secrets, request);
    if (!refusal.reason) {
        const char *notice = inspect_unreplaced(&proxy->arena, state->plan, request);
        if (notice)
            state_report(state, EVENT_NOTICE, "", notice, NULL);
        return (struct proxy_error){0};
    }
    return proxy_refuse(proxy, endpoint_text(&proxy->arena, &request->target, 0), refusal);
}

/* Reports "blocked WHAT HOST:PORT: CAUSE", and returns that message. */
static const char *report(struct proxy_connection *proxy, const char *what,
                          const struct endpoint *target, const char *cause)
{
    const char *name = endpoint_text(&proxy->arena, target, 0);
    const char *message = text_format(&proxy->arena, "blocked %s %s: %s", what, name, cause);
    state_report(proxy->state, EVENT_BLOCKED, name, message, NULL);
    return message;
}

/* Leaves `proxy->server` ready for a request. A server that has closed, or has sent bytes that no
 * request asked for, is replaced. */
static struct proxy_error prepare_server(struct proxy_connection *proxy,
                                         const struct http_request *request)
{
    struct peer *server = proxy->server;
    if (server->fd >= 0 && (peer_pending(server) || peer_receive(server) >= 0 || errno != EAGAIN))
        peer_close(server);
    proxy->reuses_server &= server->fd >= 0;
    struct proxy_error refusal = {0};
    if (server->fd < 0)
        refusal = proxy_connect(proxy, &request->target, true);
    if (refusal.status || !request->tls || server->tls)
        return refusal;
    const char *problem = tls_connect(proxy->state, server, &request->target);
    if (!problem)
        return refusal;
    const char *cause = text_format(
        &proxy->arena, "%s; if it has a private CA, set SSL_CERT_FILE for sbx itself", problem);
    return (struct proxy_error){HTTP_BAD_GATEWAY,
                                report(proxy, "the unverified server", &request->target, cause)};
}

/* Returns whether another request may follow. */
static bool serve_request(struct proxy_connection *proxy, const struct endpoint *target)
{
    struct http_request request;
    if (!proxy_read_request(proxy, target, &request))
        return false;
    request.tls = proxy->client->tls != NULL;
    proxy->request = &request;
    struct proxy_error refusal = proxy_inspect(proxy, &request);
    if (!refusal.status)
        proxy_report_connection(proxy, endpoint_text(&proxy->arena, target, 0), true);
    proxy->request = NULL;
    if (!refusal.status)
        refusal = prepare_server(proxy, &request);
    return refusal.status ? proxy_send_error(proxy, refusal) : proxy_forward(proxy, &request);
}

/* Waits for the client's first line, unless its first bytes cannot start a method. */
static bool speaks_http(const struct gateway_state *state, struct peer *client)
{
    nanos deadline = clock_now() + state->limits.head_time;
    for (size_t at = 0; at < peer_pending(client) || peer_fill(state, client, deadline); at++) {
        const char *line = peer_bytes(client);
        if (line[at] == '\n')
            return memmem(line, at, " HTTP/1.", strlen(" HTTP/1.")) != NULL;
        if (at == 0 ? !isalpha((unsigned char)*line) : line[at] == '\0')
            return false;
    }
    return errno == EMSGSIZE; /* proxy_read_request names that limit */
}

static void serve_other_protocol(struct proxy_connection *proxy, const struct endpoint *target)
{
    struct gateway_state *state = proxy->state;
    bool requests_only = access_is_requests_only(state->plan, target);
    if (!requests_only && !proxy->client->tls) {
        relay_tunnel(state, proxy->client, proxy->server, state->limits.idle_time);
        return;
    }
    report(proxy, "a tunnel to", target,
           requests_only ? "allow_request allows only HTTP/1; for other protocols, use allow_host"
                         : "a host with a secret can be sent only HTTP/1 over TLS");
    tcp_reset_on_close(proxy->client->fd);
}

/* Waits for either end. In HTTP and TLS the client speaks first; in MySQL and SMTP it never does.
 */
static bool server_speaks_first(struct proxy_connection *proxy, nanos deadline)
{
    struct peer *server = proxy->server;
    struct pollfd waits[] = {{.fd = proxy->client->fd, .events = POLLIN},
                             {.fd = server->fd, .events = POLLIN},
                             {.fd = proxy->state->supervisor, .events = POLLIN}};
    if (peer_pending(proxy->client) > 0 ||
        !system_poll(waits, COUNT(waits), peer_pending(server) ? 0 : clock_until(deadline)))
        return false;
    /* A web server may close an idle connection with a 408. prepare_server then makes another. */
    return !waits[0].revents && (peer_pending(server) > 0 || peer_receive(server) > 0) &&
           *peer_bytes(server) != TLS_ALERT_RECORD &&
           !memmem(peer_bytes(server), peer_pending(server), "HTTP/1.", strlen("HTTP/1."));
}

void proxy_inspect_tunnel(struct proxy_connection *proxy, const struct endpoint *target)
{
    struct gateway_state *state = proxy->state;
    struct peer *client = proxy->client;
    nanos deadline = clock_now() + state->limits.idle_time;
    if (server_speaks_first(proxy, deadline)) {
        serve_other_protocol(proxy, target);
        return;
    }
    if (peer_pending(client) == 0 && !peer_fill(state, client, deadline))
        return;
    if (*peer_bytes(client) == TLS_HANDSHAKE_RECORD) {
        const char *problem = tls_accept(state, &proxy->arena, client, target);
        if (problem)
            report(proxy, "a TLS connection to", target, problem);
        if (problem || !peer_fill(state, client, deadline))
            return;
    }
    if (!speaks_http(state, client)) {
        serve_other_protocol(proxy, target);
        return;
    }
    while (proxy_await_request(state, client) && serve_request(proxy, target))
        if (!proxy->reuses_server)
            peer_close(proxy->server);
}
