/* Serves one client of the proxy; see proxy_server.h. */
#include "features/proxy/proxy_server.h"

#include "features/proxy/dns_stub.h"
#include "features/proxy/relay.h"
#include "plan/upstream_proxy.h"
#include "policy/network_decision.h"

#include <ctype.h>
#include <errno.h>

enum {
    MAX_INTERIM_RESPONSES = 100
};

bool proxy_send_error(struct proxy_connection *proxy, struct proxy_error refusal)
{
    const char *response = http_format_error(&proxy->arena, refusal.status, refusal.message);
    if (peer_send_text(proxy->state, proxy->client, response))
        peer_linger(proxy->state, proxy->client);
    return false;
}

static bool send_bad_request(struct proxy_connection *proxy, const char *problem)
{
    const char *message = text_format(&proxy->arena, "bad request: %s", problem);
    return proxy_send_error(proxy, (struct proxy_error){HTTP_BAD_REQUEST, message});
}

/* If errno shows that a request head exceeded a limit, reports that to the supervisor and returns
 * the error response. */
static struct proxy_error head_limit_error(struct proxy_connection *proxy)
{
    struct proxy_error refusal = {0};
    if (errno == EMSGSIZE) {
        refusal.status = HTTP_HEAD_TOO_LARGE;
        refusal.message = text_format(
            &proxy->arena, "refused a request whose head is over the proxy's limit of %d KiB",
            MAX_HEAD_BYTES / 1024);
        state_report(proxy->state, EVENT_LIMIT, "head_size", refusal.message, NULL);
    } else if (errno == ETIMEDOUT) {
        refusal.status = HTTP_REQUEST_TIMEOUT;
        refusal.message = text_format(
            &proxy->arena, "refused a request whose head took over the proxy's limit of %g seconds",
            (double)proxy->state->limits.head_time / SECOND);
        state_report(proxy->state, EVENT_LIMIT, "head_time", refusal.message, NULL);
    }
    return refusal;
}

static void tunnel(struct proxy_connection *proxy, const struct endpoint *target)
{
    arena_release(&proxy->arena);
    if (access_is_inspected(proxy->state->plan, target))
        proxy_inspect_tunnel(proxy, target);
    else
        relay_tunnel(proxy->state, proxy->client, proxy->server, proxy->state->limits.idle_time);
}

static bool read_socks(struct proxy_connection *proxy,
                       struct socks_message (*parse)(const uint8_t *, size_t),
                       struct socks_message *message)
{
    struct peer *client = proxy->client;
    nanos deadline = clock_now() + proxy->state->limits.head_time;
    while (!(*message = parse((const uint8_t *)peer_bytes(client), peer_pending(client))).length)
        if (!peer_fill(proxy->state, client, deadline)) {
            head_limit_error(proxy);
            return false;
        }
    client->start += message->length;
    return true;
}

/* Returns whether the client may continue. The reply to a request ends with the address 0.0.0.0:0;
 * the reply to a greeting is only the first two bytes. */
static bool send_socks_reply(struct proxy_connection *proxy, enum socks_reply reply,
                             bool to_greeting)
{
    const uint8_t bytes[10] = {SOCKS_VERSION, (uint8_t)reply, 0, 1};
    if (!peer_send(proxy->state, proxy->client, bytes, to_greeting ? 2 : sizeof bytes))
        return false;
    if (reply != SOCKS_SUCCESS)
        peer_linger(proxy->state, proxy->client);
    return reply == SOCKS_SUCCESS;
}

static void serve_socks(struct proxy_connection *proxy)
{
    struct socks_message message;
    if (!read_socks(proxy, socks_parse_greeting, &message) ||
        !send_socks_reply(proxy, message.reply, true) ||
        !read_socks(proxy, socks_parse_request, &message))
        return;
    if (message.reply == SOCKS_SUCCESS) {
        /* The client may have resolved the name itself, as for a socks5:// URL. */
        message.target = dns_stub_target(proxy->state, &message.target);
        struct proxy_error refusal = proxy_connect(proxy, &message.target, true);
        if (refusal.status)
            message.reply =
                refusal.status == HTTP_FORBIDDEN ? SOCKS_NOT_ALLOWED : SOCKS_UNREACHABLE;
    }
    if (send_socks_reply(proxy, message.reply, false))
        tunnel(proxy, &message.target);
}

/* Forwards the request body until the head of the final response arrives. Interim responses are
 * forwarded to the client, which may be waiting for "100 Continue". */
static bool await_response(struct proxy_connection *proxy, struct relay *relay,
                           const struct http_request *request, struct http_response *response)
{
    const char *name = endpoint_text(&proxy->arena, &request->target, 0);
    for (int interim = 0; interim < MAX_INTERIM_RESPONSES; interim++) {
        bool answered = relay_run(relay, RELAY_UNTIL_ANSWERED);
        /* A server may close an idle connection just as a request is sent. Clients retry that if
         * their own connection closes without a response. */
        if (proxy->reuses_server && peer_pending(proxy->server) == 0 &&
            (answered || relay->in.status == FLOW_READ_FAILED))
            return false;
        if (!answered)
            return relay->out.status == FLOW_READ_FAILED
                       ? send_bad_request(proxy, "its body is malformed or cut short")
                       : proxy_send_error(proxy, proxy_error_from_errno(proxy, "hear from", name));
        struct proxy_error refusal = proxy_read_response(proxy, name, request->method, response);
        if (refusal.status)
            return proxy_send_error(proxy, refusal);
        if (response->status >= HTTP_OK || response->status == HTTP_SWITCHING_PROTOCOLS)
            return true;
        if (!peer_send_text(proxy->state, proxy->client,
                            http_format_response(&proxy->arena, response, false)))
            return false;
    }
    errno = EPROTO;
    return proxy_send_error(proxy,
                            proxy_error_from_errno(proxy, "get a final response from", name));
}

/* Only this request's body is sent to the server, so the next request is parsed and checked
 * separately. */
bool proxy_forward(struct proxy_connection *proxy, const struct http_request *request)
{
    struct gateway_state *state = proxy->state;
    const char *head = http_format_request(
        &proxy->arena, request,
        request->in_tunnel ? NULL : upstream_for(state->plan, &request->target, false));
    proxy->upgrading = request->upgrade != NULL;
    if (!peer_send_text(state, proxy->server, head))
        return proxy_send_error(proxy,
                                proxy_error_from_errno(proxy, "write to", request->target.host));

    AUTO_RELAY struct relay relay =
        relay_begin(state, proxy->client, proxy->server, state->limits.idle_time);
    relay.out.body = request->body;
    struct http_response response = {0};
    if (!await_response(proxy, &relay, request, &response))
        return false;
    if (response.status == HTTP_SWITCHING_PROTOCOLS) {
        if (peer_send_text(state, proxy->client,
                           http_format_response(&proxy->arena, &response, false)))
            relay_tunnel(state, proxy->client, proxy->server, state->limits.idle_time);
        return false;
    }
    proxy->reuses_server = request->in_tunnel && !request->closes_server && !response.last;
    bool last =
        request->last || response.body.state == BODY_UNTIL_CLOSE || !flow_is_complete(&relay.out);
    if (!peer_send_text(state, proxy->client, http_format_response(&proxy->arena, &response, last)))
        return false;

    arena_release(&proxy->arena);
    relay.in.body = response.body;
    if (!relay_run(&relay, RELAY_UNTIL_RECEIVED) || !flow_is_complete(&relay.in)) {
        tcp_reset_on_close(proxy->client->fd);
        return false;
    }
    if (last)
        peer_linger(state, proxy->client);
    return !last;
}

bool proxy_read_request(struct proxy_connection *proxy, const struct endpoint *target,
                        struct http_request *request)
{
    struct peer *client = proxy->client;
    size_t length = 0;
    /* Reject TLS and SOCKS4 now: they would wait for a reply and never complete an HTTP head. */
    if (!isalpha((unsigned char)*peer_bytes(client)))
        return send_bad_request(proxy, "the proxy speaks HTTP/1 and SOCKS5, without TLS");
    if (!peer_await_head(proxy->state, client, &length)) {
        struct proxy_error refusal = head_limit_error(proxy);
        return refusal.status && proxy_send_error(proxy, refusal);
    }
    const char *head = peer_bytes(client);
    const char *problem = target
                              ? http_parse_tunnelled(&proxy->arena, head, length, target, request)
                              : http_parse_request(&proxy->arena, head, length, request);
    client->start += length;
    if (problem && request->tls)
        state_report(
            proxy->state, EVENT_NOTICE, "",
            text_format(&proxy->arena,
                        "refused an https:// URL at %s, which a program sent to the proxy "
                        "without CONNECT; unset its http_proxy, https_proxy and all_proxy, "
                        "also in upper case, and it connects directly",
                        endpoint_text(&proxy->arena, &request->target, 0)),
            NULL);
    return !problem || send_bad_request(proxy, problem);
}

/* Returns whether another request may follow. */
static bool serve_http(struct proxy_connection *proxy)
{
    struct peer *client = proxy->client;
    struct http_request request;
    if (!proxy_read_request(proxy, NULL, &request))
        return false;
    request.target = dns_stub_target(proxy->state, &request.target);
    proxy->request = &request;
    struct proxy_error refusal =
        request.tunnel ? (struct proxy_error){0} : proxy_inspect(proxy, &request);
    if (!refusal.status)
        refusal = proxy_connect(proxy, &request.target, request.tunnel);
    proxy->request = NULL;
    if (refusal.status)
        return proxy_send_error(proxy, refusal);
    if (!request.tunnel)
        return proxy_forward(proxy, &request);
    if (peer_send_text(proxy->state, client, "HTTP/1.1 200 Connection established\r\n\r\n"))
        tunnel(proxy, &request.target);
    return false;
}

bool proxy_await_request(const struct gateway_state *state, struct peer *client)
{
    nanos deadline = clock_now() + state->limits.idle_time;
    for (;; client->start++) {
        if (peer_pending(client) == 0 && !peer_fill(state, client, deadline))
            return false;
        if (*peer_bytes(client) != '\r' && *peer_bytes(client) != '\n')
            return true;
    }
}

void proxy_serve(struct gateway_state *state, struct peer *client, struct peer *server)
{
    for (bool more = true; more && proxy_await_request(state, client);) {
        struct proxy_connection proxy = {.state = state, .client = client, .server = server};
        more = *peer_bytes(client) != SOCKS_VERSION;
        if (more)
            more = serve_http(&proxy);
        else
            serve_socks(&proxy);
        arena_release(&proxy.arena);
        peer_close(server);
    }
}

void proxy_serve_target(struct gateway_state *state, struct peer *client, struct peer *server,
                        const struct endpoint *target)
{
    struct proxy_connection proxy = {.state = state, .client = client, .server = server};
    struct proxy_error refusal = proxy_connect(&proxy, target, true);
    /* The client sees only a reset, so tell the user. A refusal by the rules is already reported.
     */
    if (refusal.status && refusal.status != HTTP_FORBIDDEN)
        state_report(state, EVENT_NOTICE, "", refusal.message, NULL);
    if (refusal.status)
        tcp_reset_on_close(client->fd);
    else
        tunnel(&proxy, target);
    arena_release(&proxy.arena);
}
