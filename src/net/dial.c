/* From a target to a connection; see dial.h. */
#include "net/dial.h"

#include "net/access.h"
#include "net/sockets.h"
#include "net/upstream.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

typedef VEC(struct endpoint) endpoints;

struct refusal dial_failure(struct arena *arena, const char *doing, const char *name)
{
    int cause = errno;
    return (struct refusal){cause == ETIMEDOUT ? HTTP_GATEWAY_TIMEOUT : HTTP_BAD_GATEWAY,
                            text_format(arena, "cannot %s %s: %s", doing, name, strerror(cause))};
}

static struct refusal resolve(struct hub *hub, struct arena *arena, const struct endpoint *host,
                              endpoints *found)
{
    if (host->numeric) {
        vec_push(arena, found, *host);
        return (struct refusal){0};
    }
    struct addrinfo *list = NULL;
    hub->lookups++;
    int code = getaddrinfo(host->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    hub->lookups--;
    if (code != 0)
        return (struct refusal){HTTP_BAD_GATEWAY, text_format(arena, "cannot resolve %s: %s",
                                                              host->host, gai_strerror(code))};
    for (const struct addrinfo *entry = list; entry; entry = entry->ai_next)
        vec_push(arena, found, endpoint_from_socket(entry->ai_addr, host->port));
    freeaddrinfo(list);
    return (struct refusal){0};
}

/* Drops the addresses that the rules refuse. Returns the refusal of the first. */
static struct access_refusal sift(struct hub *hub, struct arena *arena,
                                  const struct endpoint *target, endpoints *found)
{
    struct access_refusal first = {0};
    size_t kept = 0;
    vec_each (address, found) {
        struct access_refusal refusal = access_check_address(arena, hub->plan, target, address);
        if (!refusal.reason)
            found->items[kept++] = *address;
        else if (!first.reason)
            first = refusal;
    }
    found->count = kept;
    return first;
}

/* Takes the two families in turn, so that a network that loses one of them costs little time. */
static struct addresses interleave(const endpoints *found)
{
    struct addresses chosen = {0};
    size_t next[2] = {0, 0}; /* in the first address's family, and in the other */
    for (size_t turn = 0; chosen.count < found->count && chosen.count < MOST_ADDRESSES; turn ^= 1)
        while (next[turn] < found->count) {
            const struct endpoint *address = &found->items[next[turn]++];
            if ((endpoint_family(address) != endpoint_family(found->items)) == (turn == 1)) {
                chosen.items[chosen.count++] = *address;
                break;
            }
        }
    return chosen;
}

static struct refusal connect_to(struct hub *hub, struct arena *arena, const endpoints *found,
                                 const char *name, struct peer *server)
{
    struct addresses addresses = interleave(found);
    server->fd = socket_connect(hub, SIDE_HOST, &addresses, hub->supervisor);
    return server->fd < 0 ? dial_failure(arena, "connect to", name) : (struct refusal){0};
}

struct refusal dial_read_response(struct hub *hub, struct arena *arena, struct peer *server,
                                  const char *name, const char *method,
                                  struct http_response *response)
{
    size_t length = 0;
    if (!peer_await_head(hub, server, &length))
        return dial_failure(arena, "read the response of", name);
    const char *problem = http_parse_response(arena, peer_bytes(server), length, method, response);
    server->start += length;
    if (!problem && response->status == HTTP_SWITCHING)
        problem = "it switches protocols unasked";
    if (!problem && response->status == HTTP_PROXY_LOGIN)
        problem = "407, the caller's proxy wants other credentials";
    if (!problem)
        return (struct refusal){0};
    return (struct refusal){HTTP_BAD_GATEWAY,
                            text_format(arena, "bad response from %s: %s", name, problem)};
}

static struct refusal go_upstream(struct hub *hub, struct arena *arena,
                                  const struct upstream *upstream, const struct endpoint *target,
                                  bool tunnel, struct peer *server)
{
    const char *name = text_format(arena, "the proxy in %s", upstream->variable);
    endpoints found = {0};
    struct refusal refusal = resolve(hub, arena, &upstream->endpoint, &found);
    if (!refusal.status)
        refusal = connect_to(hub, arena, &found, name, server);
    if (refusal.status || !tunnel)
        return refusal;

    if (!peer_send_text(hub, server, http_write_connect(arena, target, upstream)))
        return dial_failure(arena, "write to", name);
    struct http_response response = {0};
    while (!refusal.status && response.status < HTTP_OK)
        refusal = dial_read_response(hub, arena, server, name, "CONNECT", &response);
    if (refusal.status || response.status < HTTP_REDIRECTS)
        return refusal;
    /* Only the number goes back: a proxy's error page may quote the credentials. */
    return (struct refusal){HTTP_BAD_GATEWAY,
                            text_format(arena, "%s answered %u for %s", name, response.status,
                                        endpoint_text(arena, target, 0))};
}

static struct refusal block(struct hub *hub, const char *name, struct access_refusal refusal)
{
    hub_tell_blocked(hub, name, refusal);
    return (struct refusal){HTTP_FORBIDDEN, refusal.reason};
}

struct refusal dial(struct hub *hub, struct arena *arena, const struct endpoint *target,
                    bool tunnel, struct peer *server)
{
    const char *name = endpoint_text(arena, target, 0);
    struct access_refusal refusal = access_check_target(arena, hub->plan, target);
    if (refusal.reason)
        return block(hub, name, refusal);

    endpoints found = {0};
    struct refusal unresolved = resolve(hub, arena, target, &found);
    if (!target->numeric)
        refusal = sift(hub, arena, target, &found);

    /* The caller's proxy chooses the address, so none may be a refused one. It may also know names
     * that this machine does not. */
    const struct upstream *upstream = upstream_for(hub->plan, target, tunnel);
    if (refusal.reason && (upstream || found.count == 0))
        return block(hub, name, refusal);
    if (upstream)
        return go_upstream(hub, arena, upstream, target, tunnel, server);
    return unresolved.status ? unresolved : connect_to(hub, arena, &found, name, server);
}
