/* Serves one client of the proxy; see proxy.h. */
#include "net/proxy.h"

#include "net/dial.h"
#include "net/relay.h"
#include "net/sockets.h"
#include "net/socks.h"
#include "net/upstream.h"

#include <ctype.h>
#include <errno.h>

enum {
    MOST_INTERIM_RESPONSES = 100
};

struct session {
    struct hub *hub;
    struct arena arena; /* released before each long wait, so that it costs nothing meanwhile */
    struct peer *client;
    struct peer *server;
};

/* Returns false: the connection is over. */
static bool refuse(struct session *session, struct refusal refusal)
{
    const char *response = http_write_refusal(&session->arena, refusal.status, refusal.message);
    if (peer_send_text(session->hub, session->client, response))
        peer_linger(session->hub, session->client);
    return false;
}

static bool refuse_request(struct session *session, const char *problem)
{
    const char *message = text_format(&session->arena, "bad request: %s", problem);
    return refuse(session, (struct refusal){HTTP_BAD_REQUEST, message});
}

/* Tells the supervisor if errno says that a request's head passed a limit. */
static struct refusal head_refusal(struct session *session)
{
    struct refusal refusal = {0};
    if (errno == EMSGSIZE) {
        refusal.status = HTTP_HEAD_TOO_LARGE;
        refusal.message = text_format(
            &session->arena, "refused a request whose head is over the proxy's limit of %d KiB",
            HEAD_LIMIT / 1024);
        hub_tell(session->hub, EVENT_LIMIT, "head_size", refusal.message);
    } else if (errno == ETIMEDOUT) {
        refusal.status = HTTP_TOO_SLOW;
        refusal.message =
            text_format(&session->arena,
                        "refused a request whose head took over the proxy's limit of %g seconds",
                        (double)session->hub->limits.head_time / SECOND);
        hub_tell(session->hub, EVENT_LIMIT, "head_time", refusal.message);
    }
    return refusal;
}

static void tunnel(struct session *session)
{
    arena_release(&session->arena);
    relay_tunnel(session->hub, session->client, session->server, session->hub->limits.idle_time);
}

static bool read_socks(struct session *session,
                       struct socks_message (*parse)(const uint8_t *, size_t),
                       struct socks_message *message)
{
    struct peer *client = session->client;
    nanos deadline = clock_now() + session->hub->limits.head_time;
    while (!(*message = parse((const uint8_t *)peer_bytes(client), peer_pending(client))).length)
        if (!peer_fill(session->hub, client, deadline)) {
            head_refusal(session);
            return false;
        }
    client->start += message->length;
    return true;
}

/* Returns whether the client may go on. A greeting's answer is the first two bytes of a request's,
 * which ends in the address 0.0.0.0:0. */
static bool answer_socks(struct session *session, enum socks_answer answer, bool to_greeting)
{
    const uint8_t bytes[10] = {SOCKS_VERSION, (uint8_t)answer, 0, 1};
    if (!peer_send(session->hub, session->client, bytes, to_greeting ? 2 : sizeof bytes))
        return false;
    if (answer != SOCKS_GO_ON)
        peer_linger(session->hub, session->client);
    return answer == SOCKS_GO_ON;
}

static void serve_socks(struct session *session)
{
    struct socks_message message;
    if (!read_socks(session, socks_parse_greeting, &message) ||
        !answer_socks(session, message.answer, true) ||
        !read_socks(session, socks_parse_request, &message))
        return;
    if (message.answer == SOCKS_GO_ON) {
        struct refusal refusal =
            dial(session->hub, &session->arena, &message.target, true, session->server);
        if (refusal.status)
            message.answer =
                refusal.status == HTTP_FORBIDDEN ? SOCKS_NOT_ALLOWED : SOCKS_UNREACHABLE;
    }
    if (answer_socks(session, message.answer, false))
        tunnel(session);
}

/* Sends the request's body on until the final response's head has come. Interim responses go to the
 * client, which may be waiting for "100 Continue". */
static bool await_response(struct session *session, struct relay *relay,
                           const struct http_request *request, struct http_response *response)
{
    struct hub *hub = session->hub;
    const char *name = endpoint_text(&session->arena, &request->target, 0);
    for (int interim = 0; interim < MOST_INTERIM_RESPONSES; interim++) {
        if (!relay_run(relay, RELAY_UNTIL_ANSWERED))
            return relay->out.state == FLOW_BROKEN
                       ? refuse_request(session, "its body is malformed or cut short")
                       : refuse(session, dial_failure(&session->arena, "hear from", name));
        struct refusal refusal = dial_read_response(hub, &session->arena, session->server, name,
                                                    request->method, response);
        if (refusal.status)
            return refuse(session, refusal);
        if (response->status >= HTTP_OK)
            return true;
        if (!peer_send_text(hub, session->client,
                            http_write_response(&session->arena, response, false)))
            return false;
    }
    errno = EPROTO;
    return refuse(session, dial_failure(&session->arena, "get a final response from", name));
}

/* Each request has a connection of its own to its server, and exactly its body is sent there. So
 * the next request is read and judged afresh. Returns whether there may be one. */
static bool exchange(struct session *session, const struct http_request *request)
{
    struct hub *hub = session->hub;
    const char *head = http_write_request(&session->arena, request,
                                          upstream_for(hub->plan, &request->target, false));
    if (!peer_send_text(hub, session->server, head))
        return refuse(session, dial_failure(&session->arena, "write to", request->target.host));

    AUTO_RELAY struct relay relay =
        relay_begin(hub, session->client, session->server, hub->limits.idle_time);
    relay.out.body = request->body;
    struct http_response response = {0};
    if (!await_response(session, &relay, request, &response))
        return false;
    bool last =
        request->last || response.body.state == BODY_UNTIL_CLOSE || !flow_is_complete(&relay.out);
    if (!peer_send_text(hub, session->client,
                        http_write_response(&session->arena, &response, last)))
        return false;

    arena_release(&session->arena);
    relay.in.body = response.body;
    if (!relay_run(&relay, RELAY_UNTIL_RECEIVED) || !flow_is_complete(&relay.in)) {
        socket_abort(session->client->fd);
        return false;
    }
    if (last)
        peer_linger(hub, session->client);
    return !last;
}

/* Returns whether another request may follow. */
static bool serve_http(struct session *session)
{
    struct peer *client = session->client;
    size_t length = 0;
    /* TLS and SOCKS4 would wait for an answer, and never send the end of a head. */
    if (!isalpha((unsigned char)*peer_bytes(client)))
        return refuse_request(session, "the proxy speaks HTTP/1 and SOCKS5, without TLS");
    if (!peer_await_head(session->hub, client, &length)) {
        struct refusal refusal = head_refusal(session);
        return refusal.status && refuse(session, refusal);
    }
    struct http_request request;
    const char *problem = http_parse_request(&session->arena, peer_bytes(client), length, &request);
    client->start += length;
    if (problem)
        return refuse_request(session, problem);

    struct refusal refusal =
        dial(session->hub, &session->arena, &request.target, request.tunnel, session->server);
    if (refusal.status)
        return refuse(session, refusal);
    if (!request.tunnel)
        return exchange(session, &request);
    if (peer_send_text(session->hub, client, "HTTP/1.1 200 Connection established\r\n\r\n"))
        tunnel(session);
    return false;
}

/* Waits for a request's first byte, past the empty lines that may follow an earlier body. */
static bool await_request(const struct hub *hub, struct peer *client)
{
    nanos deadline = clock_now() + hub->limits.idle_time;
    for (;; client->start++) {
        if (peer_pending(client) == 0 && !peer_fill(hub, client, deadline))
            return false;
        if (*peer_bytes(client) != '\r' && *peer_bytes(client) != '\n')
            return true;
    }
}

void proxy_serve(struct hub *hub, struct peer *client, struct peer *server)
{
    for (bool more = true; more && await_request(hub, client);) {
        struct session session = {hub, {0}, client, server};
        more = *peer_bytes(client) != SOCKS_VERSION;
        if (more)
            more = serve_http(&session);
        else
            serve_socks(&session);
        arena_release(&session.arena);
        peer_close(server);
    }
}
