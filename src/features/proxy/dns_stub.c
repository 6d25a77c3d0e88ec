/* The sandbox's name server; see dns_stub.h. */
#include "features/proxy/dns_stub.h"

#include "base/text.h"
#include "policy/network_decision.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_NAMES = 16384,
    SLOT_OFFSET = 14 /* of the two bytes of an address that hold its slot */
};

/* A hash table with linear probing. A name's address is the number of its slot, and so is usually
 * the same in every run. No name is removed, because a client may keep an address indefinitely. */
struct dns_names {
    size_t count;
    char *slots[UINT16_MAX + 1];
};

/* FNV-1a, folded to 16 bits. */
static uint16_t first_slot(const char *name)
{
    uint32_t hash = 2166136261U;
    for (; *name; name++)
        hash = (hash ^ (uint8_t)*name) * 16777619U;
    return (uint16_t)(hash ^ hash >> 16);
}

static bool find_or_add(struct dns_names *names, const char *name, uint16_t *slot)
{
    for (*slot = first_slot(name); names->slots[*slot]; ++*slot)
        if (text_equal(names->slots[*slot], name))
            return true;
    if (names->count == MAX_NAMES || !(names->slots[*slot] = strdup(name)))
        return false;
    names->count++;
    return true;
}

static bool assign_address(struct gateway_state *state, const char *name, struct in_addr *address)
{
    uint16_t slot = 0;
    pthread_mutex_lock(&state->names_lock);
    if (!state->names)
        state->names = calloc(1, sizeof *state->names);
    bool assigned = state->names && find_or_add(state->names, name, &slot);
    pthread_mutex_unlock(&state->names_lock);
    memcpy(address, dns_stub_block.base.s6_addr + IPV4_OFFSET_BITS / 8, sizeof *address);
    address->s_addr |= htonl(slot);
    return assigned;
}

struct endpoint dns_stub_target(struct gateway_state *state, const struct endpoint *address)
{
    if (!address->numeric || !cidr_contains(&dns_stub_block, &address->address))
        return *address;
    const uint8_t *slot = address->address.s6_addr + SLOT_OFFSET;
    pthread_mutex_lock(&state->names_lock);
    const char *name = state->names ? state->names->slots[slot[0] << 8 | slot[1]] : NULL;
    pthread_mutex_unlock(&state->names_lock);
    if (!name)
        return *address;
    struct endpoint target = {.port = address->port};
    snprintf(target.host, sizeof target.host, "%s", name);
    return target;
}

/* A query has no port, so a name is allowed if the rules allow it on any port. Port 0 stands for
 * the ports that no rule names. */
static struct access_refusal check_name(struct arena *arena, const struct network_plan *plan,
                                        struct endpoint name)
{
    struct access_refusal refusal = access_check_target(arena, plan, &name);
    for (size_t i = 0; refusal.allow && i < plan->allow.count; i++) {
        host_rules one = {.items = &plan->allow.items[i], .count = 1};
        name.port = one.items->port;
        if (access_find_rule(&one, &name) && !access_find_rule(&plan->deny, &name))
            return (struct access_refusal){0};
    }
    return refusal;
}

/* Programs such as git look up the hostname, which /etc/hosts may lack on the landlock back end. */
static bool is_own_name(const struct network_plan *plan, const struct endpoint *name)
{
    return text_equal(name->host, "localhost") || text_ends(name->host, ".localhost") ||
           (plan->hostname && strcasecmp(name->host, plan->hostname) == 0 &&
            !access_names_host(&plan->allow, name));
}

static enum dns_code look_up(struct gateway_state *state, const struct endpoint *name,
                             uint16_t client_port, struct in_addr *address)
{
    /* Programs make reverse lookups unasked, and no rule would make one succeed. */
    if (text_ends(name->host, ".in-addr.arpa") || text_ends(name->host, ".ip6.arpa"))
        return DNS_NO_SUCH_NAME;
    if (is_own_name(state->plan, name)) {
        address->s_addr = htonl(INADDR_LOOPBACK);
        return DNS_NO_ERROR;
    }
    AUTO_ARENA struct arena arena = {0};
    struct access_refusal refusal = check_name(&arena, state->plan, *name);
    /* Under --ask the question waits for the connection, whose port is known. */
    if (refusal.reason && !access_may_ask(state->plan, name)) {
        state_report_refused_name(state, name->host, client_port);
        state_report(state, EVENT_BLOCKED, name->host, refusal.reason, refusal.allow);
        return DNS_NO_SUCH_NAME;
    }
    if (assign_address(state, name->host, address))
        return DNS_NO_ERROR;
    state_report(state, EVENT_LIMIT, "names",
                 text_format(&arena, "refused a lookup past the limit of %d names", MAX_NAMES),
                 NULL);
    return DNS_SERVER_FAILURE;
}

size_t dns_stub_answer(struct gateway_state *state, const uint8_t *bytes, size_t length,
                       uint16_t client_port, uint8_t response[DNS_MAX_BYTES])
{
    struct dns_query query = dns_parse_query(bytes, length);
    if (query.length == 0)
        return 0;
    struct in_addr address = {0};
    enum dns_code code =
        query.code ? query.code : look_up(state, &query.name, client_port, &address);
    return dns_format_response(
        bytes, &query, code, code == DNS_NO_ERROR && query.wants_ipv4 ? &address : NULL, response);
}

void dns_stub_serve(struct gateway_state *state, int fd)
{
    uint8_t query[DNS_MAX_BYTES];
    uint8_t response[DNS_MAX_BYTES];
    union socket_address client = {0};
    socklen_t size = sizeof client;
    ssize_t got = recvfrom(fd, query, sizeof query, 0, &client.any, &size);
    size_t length =
        got > 0 ? dns_stub_answer(state, query, (size_t)got, ntohs(client.v4.sin_port), response)
                : 0;
    /* If the response is lost, the client asks again. */
    if (length > 0)
        (void)sendto(fd, response, length, 0, &client.any, size);
}
