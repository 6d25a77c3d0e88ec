/* Leads the connections of programs that ignore the proxy variables to the gateway; see
 * transparent.h. */
#include "features/proxy/transparent.h"

#include "base/io.h"
#include "features/proxy/dns_stub.h"
#include "policy/network_decision.h"
#include "sandbox/gateway_socket_broker.h"

#include <errno.h>

#include <linux/netfilter_ipv4.h>

typedef VEC(struct cidr) cidrs;

static struct endpoint wildcard(int family, uint16_t port)
{
    return endpoint_from_bytes(family, &in6addr_any, port);
}

static bool open_name_server(struct gateway_state *state, struct arena *arena, listeners *opened)
{
    struct endpoint address = endpoint_loopback(AF_INET, DNS_PORT);
    union socket_address raw;
    socklen_t length = endpoint_to_socket(&address, &raw);
    AUTO_CLOSE int fd = socket_broker_request(state->broker, BROKER_UDP);
    if (fd < 0 || bind(fd, &raw.any, length) < 0)
        return false;
    vec_push(arena, opened, (struct listener){io_take(&fd), LISTENER_DNS, AF_INET, 0});
    return true;
}

/* Only these blocks get a route, so connect(2) to any other address fails with ENETUNREACH. If
 * rules can be added later, every address gets one: a confined gateway cannot add routes. */
static cidrs routed_blocks(struct arena *arena, const struct network_plan *plan, int family)
{
    cidrs blocks = {0};
    bool everything = plan->asks || plan->changeable;
    if (family == AF_INET)
        vec_push(arena, &blocks, dns_stub_block);
    vec_each (rule, &plan->allow) {
        everything |= rule->kind == RULE_ANY;
        struct endpoint base = endpoint_from_bytes(AF_INET6, &rule->cidr.base, 0);
        if (rule->kind == RULE_CIDR && endpoint_family(&base) == family &&
            !(endpoint_is_loopback(&base) && rule->cidr.bits == ADDRESS_BITS))
            vec_push(arena, &blocks, rule->cidr);
    }
    if (everything)
        vec_push(
            arena, &blocks,
            (struct cidr){wildcard(family, 0).address, family == AF_INET ? IPV4_OFFSET_BITS : 0});
    return blocks;
}

static bool add_routes(struct gateway_state *state, const cidrs *blocks)
{
    AUTO_CLOSE int fd = socket_broker_request(state->broker, BROKER_ROUTE);
    vec_each (block, blocks)
        if (fd < 0 || !netlink_add_local_route(fd, block))
            return false;
    return true;
}

static bool share_port(int fd)
{
    return setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int)) == 0;
}

/* Does nothing if the command's own server, or an earlier listener, is to have the address. A
 * wildcard address shares its port with the gateway's other listeners, which take precedence. */
static bool listen_inside(struct gateway_state *state, struct arena *arena, listeners *opened,
                          const struct endpoint *address)
{
    int family = endpoint_family(address);
    bool shared = !endpoint_is_loopback(address);
    vec_each (ports, &state->plan->published)
        if (ports->inside == address->port)
            return true;
    AUTO_CLOSE int fd = state_socket(state, SIDE_SANDBOX, family);
    if (fd < 0 || (family == AF_INET6 &&
                   setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int)) < 0))
        return false;
    vec_each (other, opened)
        if (shared && other->kind == LISTENER_TO_HOST && other->port == address->port &&
            !(share_port(other->fd) && share_port(fd)))
            return false;
    if (!tcp_listen(fd, address))
        return errno == EADDRINUSE;
    vec_push(arena, opened,
             (struct listener){io_take(&fd), LISTENER_TRANSPARENT, family, address->port});
    return true;
}

static bool listen_on_usual_ports(struct gateway_state *state, struct arena *arena,
                                  listeners *opened, int family)
{
    VEC(uint16_t) ports = {0};
    static const uint16_t usual[] = {22, 80, 443};
    for (size_t i = 0; i < COUNT(usual); i++)
        vec_push(arena, &ports, usual[i]);
    vec_each (rule, &state->plan->allow)
        if (rule->port)
            vec_push(arena, &ports, rule->port);
    vec_each (port, &ports) {
        struct endpoint address = wildcard(family, *port);
        if (!listen_inside(state, arena, opened, &address))
            return false;
    }
    return true;
}

/* IPv4 connections are redirected to the proxy's own listener. */
static bool redirect(struct gateway_state *state, struct arena *arena, listeners *opened,
                     int family)
{
    struct endpoint proxy = endpoint_loopback(family, state->plan->proxy_port);
    AUTO_CLOSE int fd = socket_broker_request(state->broker, BROKER_NETFILTER);
    return fd >= 0 && netlink_redirect_tcp(fd, family, proxy.port) &&
           (family == AF_INET || listen_inside(state, arena, opened, &proxy));
}

/* A rule for one loopback address and one port can only mean the host's server. */
static bool listen_for_loopback_rules(struct gateway_state *state, struct arena *arena,
                                      listeners *opened, int family)
{
    vec_each (rule, &state->plan->allow) {
        struct endpoint address = endpoint_from_bytes(AF_INET6, &rule->cidr.base, rule->port);
        if (rule->kind == RULE_CIDR && rule->port && rule->cidr.bits == ADDRESS_BITS &&
            endpoint_family(&address) == family && endpoint_is_loopback(&address) &&
            !listen_inside(state, arena, opened, &address))
            return false;
    }
    return true;
}

static bool open_family(struct gateway_state *state, struct arena *arena, listeners *opened,
                        int family)
{
    cidrs blocks = routed_blocks(arena, state->plan, family);
    if (blocks.count > 0 &&
        !(add_routes(state, &blocks) && (redirect(state, arena, opened, family) ||
                                         listen_on_usual_ports(state, arena, opened, family))))
        return false;
    return listen_for_loopback_rules(state, arena, opened, family);
}

/* With AI_ADDRCONFIG, glibc's getaddrinfo(3) finds nothing of a family in which the machine has no
 * address besides 127.0.0.1 or ::1. Add one to both, or it would stop resolving localhost to ::1.
 */
static bool add_addresses(struct gateway_state *state)
{
    static const struct in6_addr v4 = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 2}};
    static const struct in6_addr v6 = {.s6_addr = {0xfe, 0x80, [15] = 1}};
    AUTO_CLOSE int fd = socket_broker_request(state->broker, BROKER_ROUTE);
    return fd >= 0 && netlink_add_address(fd, &v4) && netlink_add_address(fd, &v6);
}

/* The kernel has no IPv6 or has it disabled, or a security policy withholds netlink sockets or the
 * capabilities of a user namespace's owner. The proxy variables work nevertheless. */
static bool is_unavailable(int cause)
{
    return cause == EAFNOSUPPORT || cause == EOPNOTSUPP || cause == EADDRNOTAVAIL ||
           cause == EACCES || cause == EPERM;
}

bool transparent_open(struct gateway_state *state, struct arena *arena, listeners *opened,
                      struct error *error)
{
    /* Open the name server only after the IPv4 route was added, so that it never gives out an
     * unreachable address. */
    if (!(open_family(state, arena, opened, AF_INET) && open_name_server(state, arena, opened) &&
          add_addresses(state) && open_family(state, arena, opened, AF_INET6)) &&
        !is_unavailable(errno))
        return fail_errno(error, "cannot set up transparent relaying inside the sandbox");
    return true;
}

bool transparent_target(struct gateway_state *state, const struct listener *listener, int fd,
                        struct endpoint *target)
{
    if (listener->kind != LISTENER_PROXY && listener->kind != LISTENER_TRANSPARENT)
        return false;
    /* IP6T_SO_ORIGINAL_DST has the same value. Without connection tracking the option fails, and
     * the client has then connected to the socket's own address. */
    union socket_address raw = {0};
    int level = listener->family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6;
    if (getsockopt(fd, level, SO_ORIGINAL_DST, &raw, &(socklen_t){sizeof raw}) < 0 &&
        getsockname(fd, &raw.any, &(socklen_t){sizeof raw}) < 0)
        return false;
    struct endpoint address = tcp_endpoint(&raw);
    *target = dns_stub_target(state, &address);
    if (!endpoint_is_loopback(&address))
        return true;
    /* Any other loopback address is the sandbox's own, even if a wildcard listener accepted the
     * connection. */
    return listener->kind == LISTENER_TRANSPARENT && access_names_endpoint(state->plan, &address);
}
