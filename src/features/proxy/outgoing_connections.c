/* Makes the proxy's outgoing connections; see proxy_server.h. */
#include "features/proxy/proxy_server.h"

#include "plan/upstream_proxy.h"
#include "policy/network_decision.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

typedef VEC(struct endpoint) endpoints;

struct proxy_error proxy_error_from_errno(struct proxy_connection *proxy, const char *action,
                                          const char *name)
{
    int cause = errno;
    return (struct proxy_error){
        cause == ETIMEDOUT ? HTTP_GATEWAY_TIMEOUT : HTTP_BAD_GATEWAY,
        text_format(&proxy->arena, "cannot %s %s: %s", action, name, strerror(cause))};
}

static struct proxy_error resolve(struct proxy_connection *proxy, const struct endpoint *host,
                                  endpoints *found)
{
    if (host->numeric) {
        vec_push(&proxy->arena, found, *host);
        return (struct proxy_error){0};
    }
    struct addrinfo *list = NULL;
    proxy->state->lookups++;
    int code = getaddrinfo(host->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    proxy->state->lookups--;
    if (code != 0)
        return (struct proxy_error){
            HTTP_BAD_GATEWAY,
            text_format(&proxy->arena, "cannot resolve %s: %s", host->host, gai_strerror(code))};
    for (const struct addrinfo *entry = list; entry; entry = entry->ai_next)
        vec_push(&proxy->arena, found, endpoint_from_socket(entry->ai_addr, host->port));
    freeaddrinfo(list);
    return (struct proxy_error){0};
}

/* Removes the addresses that the rules refuse. Returns the first refusal, if any. */
static struct access_refusal filter_addresses(struct proxy_connection *proxy,
                                              const struct endpoint *target, endpoints *found)
{
    struct access_refusal first = {0};
    size_t kept = 0;
    vec_each (address, found) {
        struct access_refusal refusal =
            access_check_address(&proxy->arena, proxy->state->plan, target, address);
        if (!refusal.reason)
            found->items[kept++] = *address;
        else if (!first.reason)
            first = refusal;
    }
    found->count = kept;
    return first;
}

/* Alternates between IPv4 and IPv6, so that little time is lost if one of them is unreachable. */
static struct addresses interleave(const endpoints *found)
{
    struct addresses chosen = {0};
    size_t next[2] = {0, 0}; /* next index in the first address's family, and in the other */
    for (size_t turn = 0; chosen.count < found->count && chosen.count < MAX_ADDRESSES; turn ^= 1)
        while (next[turn] < found->count) {
            const struct endpoint *address = &found->items[next[turn]++];
            if ((endpoint_family(address) != endpoint_family(found->items)) == (turn == 1)) {
                chosen.items[chosen.count++] = *address;
                break;
            }
        }
    return chosen;
}

static struct proxy_error connect_to(struct proxy_connection *proxy, const endpoints *found,
                                     const char *name)
{
    struct addresses addresses = interleave(found);
    proxy->server->fd = tcp_connect(proxy->state, SIDE_HOST, &addresses, proxy->state->supervisor);
    return proxy->server->fd < 0 ? proxy_error_from_errno(proxy, "connect to", name)
                                 : (struct proxy_error){0};
}

struct proxy_error proxy_read_response(struct proxy_connection *proxy, const char *name,
                                       const char *method, struct http_response *response)
{
    size_t length = 0;
    if (!peer_await_head(proxy->state, proxy->server, &length))
        return proxy_error_from_errno(proxy, "read the response of", name);
    const char *problem =
        http_parse_response(&proxy->arena, peer_bytes(proxy->server), length, method, response);
    proxy->server->start += length;
    if (!problem && response->status == HTTP_SWITCHING_PROTOCOLS && !proxy->upgrading)
        problem = "101 Switching Protocols, but no upgrade was requested";
    if (!problem && response->status == HTTP_PROXY_AUTH_REQUIRED)
        problem = "407, the caller's proxy wants other credentials";
    if (!problem)
        return (struct proxy_error){0};
    return (struct proxy_error){
        HTTP_BAD_GATEWAY, text_format(&proxy->arena, "bad response from %s: %s", name, problem)};
}

static struct proxy_error connect_upstream(struct proxy_connection *proxy,
                                           const struct upstream *upstream,
                                           const struct endpoint *target, bool tunnel)
{
    const char *name = text_format(&proxy->arena, "the proxy in %s", upstream->variable);
    endpoints found = {0};
    struct proxy_error refusal = resolve(proxy, &upstream->endpoint, &found);
    if (!refusal.status)
        refusal = connect_to(proxy, &found, name);
    if (refusal.status || !tunnel)
        return refusal;

    if (!peer_send_text(proxy->state, proxy->server,
                        http_format_connect(&proxy->arena, target, upstream)))
        return proxy_error_from_errno(proxy, "write to", name);
    struct http_response response = {0};
    while (!refusal.status && response.status < HTTP_OK)
        refusal = proxy_read_response(proxy, name, "CONNECT", &response);
    if (refusal.status || response.status < HTTP_MULTIPLE_CHOICES)
        return refusal;
    /* Pass on only the status code: the upstream proxy's error page may quote the credentials. */
    return (struct proxy_error){
        HTTP_BAD_GATEWAY, text_format(&proxy->arena, "%s answered %u for %s", name, response.status,
                                      endpoint_text(&proxy->arena, target, 0))};
}

struct proxy_error proxy_refuse(struct proxy_connection *proxy, const char *name,
                                struct access_refusal refusal)
{
    proxy_report_connection(proxy, name, false);
    state_report(proxy->state, EVENT_BLOCKED, name, refusal.reason, refusal.allow);
    return (struct proxy_error){HTTP_FORBIDDEN, refusal.reason};
}

struct proxy_error proxy_connect(struct proxy_connection *proxy, const struct endpoint *target,
                                 bool tunnel)
{
    const char *name = endpoint_text(&proxy->arena, target, 0);
    changes_ask(proxy->state, target);
    struct access_refusal refusal = access_check_target(&proxy->arena, proxy->state->plan, target);
    if (refusal.reason)
        return proxy_refuse(proxy, name, refusal);

    endpoints found = {0};
    struct proxy_error unresolved = resolve(proxy, target, &found);
    if (!target->numeric)
        refusal = filter_addresses(proxy, target, &found);

    /* An upstream proxy picks the address itself, so every address must be allowed. It may also
     * resolve names that this machine cannot, so a failed lookup is not an error. */
    const struct upstream *upstream = upstream_for(proxy->state->plan, target, tunnel);
    if (refusal.reason && (upstream || found.count == 0))
        return proxy_refuse(proxy, name, refusal);
    proxy_report_connection(proxy, name, true);
    if (upstream)
        return connect_upstream(proxy, upstream, target, tunnel);
    return unresolved.status ? unresolved : connect_to(proxy, &found, name);
}
