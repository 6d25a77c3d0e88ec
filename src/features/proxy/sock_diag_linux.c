/* Asks the kernel which sockets listen; see socket_notify_internal.h. */
#include "features/proxy/socket_notify_internal.h"

#include "base/io.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

static struct tcp_listener parse_listener(const char *payload, size_t length)
{
    struct inet_diag_msg found;
    struct nlattr attribute;
    memcpy(&found, payload, sizeof found);
    struct tcp_listener listener = {
        .cookie = (uint64_t)found.id.idiag_cookie[1] << 32 | found.id.idiag_cookie[0],
        .address = endpoint_from_bytes(found.idiag_family, found.id.idiag_src, 0).address};
    for (size_t at = NLMSG_ALIGN(sizeof found); at + sizeof attribute < length;
         at += NLMSG_ALIGN((size_t)larger(attribute.nla_len, 1))) {
        memcpy(&attribute, payload + at, sizeof attribute);
        if (attribute.nla_type == INET_DIAG_SKV6ONLY)
            listener.v6_only = payload[at + sizeof attribute];
    }
    return listener;
}

static bool read_dump(struct arena *arena, int fd, tcp_listeners *found)
{
    for (char bytes[8192];;) {
        struct nlmsghdr header;
        ssize_t got = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
        if (got < 0)
            return false;
        for (size_t at = 0; at + sizeof header <= (size_t)got;
             at += NLMSG_ALIGN(header.nlmsg_len)) {
            const char *payload = bytes + at + sizeof header;
            int result = 0;
            memcpy(&header, bytes + at, sizeof header);
            bool last = header.nlmsg_type == NLMSG_DONE || header.nlmsg_type == NLMSG_ERROR;
            size_t needed = sizeof header + (last ? sizeof result : sizeof(struct inet_diag_msg));
            errno = EPROTO;
            if (header.nlmsg_len < needed || header.nlmsg_len > (size_t)got - at)
                return false;
            if (last) {
                memcpy(&result, payload, sizeof result);
                errno = -result;
                return result == 0;
            }
            vec_push(arena, found, parse_listener(payload, header.nlmsg_len - sizeof header));
        }
    }
}

bool sock_diag_listeners(struct arena *arena, uint16_t port, tcp_listeners *found)
{
    static const uint8_t families[] = {AF_INET, AF_INET6};
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    for (size_t i = 0; fd >= 0 && i < COUNT(families); i++) {
        struct {
            struct nlmsghdr header;
            struct inet_diag_req_v2 query;
        } request = {{.nlmsg_len = sizeof request,
                      .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                      .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
                     {.sdiag_family = families[i],
                      .sdiag_protocol = IPPROTO_TCP,
                      .idiag_states = 1U << TCP_LISTEN,
                      .id.idiag_sport = htons(port)}};
        if (send(fd, &request, sizeof request, 0) < 0 || !read_dump(arena, fd, found))
            return false;
    }
    return fd >= 0;
}

bool tcp_listener_covers(const struct tcp_listener *listener, const struct in6_addr *address)
{
    static const struct in6_addr any_ipv4 = {.s6_addr = {[10] = 0xff, 0xff}};
    bool ipv4 = IN6_IS_ADDR_V4MAPPED(address);
    if (IN6_IS_ADDR_UNSPECIFIED(&listener->address))
        return !ipv4 || !listener->v6_only;
    return IN6_ARE_ADDR_EQUAL(&listener->address, address) ||
           (ipv4 && IN6_ARE_ADDR_EQUAL(&listener->address, &any_ipv4));
}
