/* Adds routes and nftables rules to the sandbox's network namespace; see transparent.h, netlink(7)
 * and rtnetlink(7). */
#include "features/proxy/transparent.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>

enum {
    LOOPBACK_INDEX = 1, /* in every network namespace */
    DESTINATION_NAT_PRIORITY = -100,
    IPV4_DESTINATION_OFFSET = 16,
    IPV6_DESTINATION_OFFSET = 24,
    MAX_DEPTH = 5
};

/* Messages for one sendto(2). */
struct request {
    struct arena *arena;
    struct buffer bytes;
    size_t message;          /* the offset of the last message */
    size_t nests[MAX_DEPTH]; /* the offsets of the nested attributes that are open */
    size_t depth;
};

/* Appends to the last message. */
static void put(struct request *request, const void *bytes, size_t length)
{
    buffer_add(request->arena, &request->bytes, bytes, length);
    buffer_add(request->arena, &request->bytes, "\0\0\0", NLMSG_ALIGN(length) - length);
    uint32_t total = (uint32_t)(request->bytes.length - request->message);
    memcpy(request->bytes.data + request->message, &total, sizeof total);
}

static void begin_message(struct request *request, int type, int flags)
{
    struct nlmsghdr header = {.nlmsg_type = (uint16_t)type,
                              .nlmsg_flags = (uint16_t)(NLM_F_REQUEST | flags)};
    request->message = request->bytes.length;
    put(request, &header, sizeof header);
}

static void put_bytes(struct request *request, int type, const void *bytes, size_t length)
{
    struct nlattr header = {(uint16_t)(sizeof header + length), (uint16_t)type};
    put(request, &header, sizeof header);
    put(request, bytes, length);
}

static void put_text(struct request *request, int type, const char *text)
{
    put_bytes(request, type, text, strlen(text) + 1);
}

/* nftables takes numbers in network byte order. */
static void put_number(struct request *request, int type, int number)
{
    put_bytes(request, type, &(uint32_t){htonl((uint32_t)number)}, sizeof(uint32_t));
}

static void begin_nest(struct request *request, int type)
{
    request->nests[request->depth++] = request->bytes.length;
    put_bytes(request, type | NLA_F_NESTED, "", 0);
}

static void end_nest(struct request *request)
{
    size_t start = request->nests[--request->depth];
    uint16_t length = (uint16_t)(request->bytes.length - start);
    memcpy(request->bytes.data + start, &length, sizeof length);
}

/* Exactly one message must have NLM_F_ACK. The kernel queues its replies before sendto returns, and
 * the first is either an error or that acknowledgement. */
static bool submit(int fd, const struct request *request)
{
    struct {
        struct nlmsghdr header;
        struct nlmsgerr result;
    } reply;
    /* With an explicit address the kernel checks only the sender's capabilities, and not also those
     * of init, which opened the socket and has none under bubblewrap. */
    const struct sockaddr_nl kernel = {.nl_family = AF_NETLINK};
    if (sendto(fd, request->bytes.data, request->bytes.length, 0, (const struct sockaddr *)&kernel,
               sizeof kernel) < 0)
        return false;
    ssize_t got = recv(fd, &reply, sizeof reply, MSG_DONTWAIT);
    if (got < 0)
        return false;
    errno = got == sizeof reply && reply.header.nlmsg_type == NLMSG_ERROR ? -reply.result.error
                                                                          : EPROTO;
    return errno == 0;
}

bool netlink_add_local_route(int fd, const struct cidr *block)
{
    bool v4 = IN6_IS_ADDR_V4MAPPED(&block->base);
    unsigned offset = v4 ? IPV4_OFFSET_BITS : 0;
    struct in6_addr base = block->base;
    for (unsigned bit = block->bits; bit < ADDRESS_BITS; bit++)
        base.s6_addr[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
    const struct rtmsg route = {.rtm_family = v4 ? AF_INET : AF_INET6,
                                .rtm_dst_len = (uint8_t)(block->bits - offset),
                                .rtm_table = RT_TABLE_LOCAL,
                                .rtm_protocol = RTPROT_STATIC,
                                .rtm_scope = RT_SCOPE_HOST,
                                .rtm_type = RTN_LOCAL};
    AUTO_ARENA struct arena arena = {0};
    struct request request = {.arena = &arena};
    begin_message(&request, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_ACK);
    put(&request, &route, sizeof route);
    put_bytes(&request, RTA_DST, base.s6_addr + offset / 8, (ADDRESS_BITS - offset) / 8);
    put_bytes(&request, RTA_OIF, &(int){LOOPBACK_INDEX}, sizeof(int));
    /* Without RTA_PREFSRC the kernel uses the destination as the source address, and a program
     * would take that for its own address.
     */
    if (v4)
        put_bytes(&request, RTA_PREFSRC, &(uint32_t){htonl(INADDR_LOOPBACK)}, sizeof(uint32_t));
    return submit(fd, &request) || errno == EEXIST;
}

bool netlink_add_address(int fd, const struct in6_addr *address)
{
    bool v4 = IN6_IS_ADDR_V4MAPPED(address);
    unsigned offset = v4 ? IPV4_OFFSET_BITS : 0;
    const struct ifaddrmsg header = {.ifa_family = v4 ? AF_INET : AF_INET6,
                                     .ifa_prefixlen = (uint8_t)(ADDRESS_BITS - offset),
                                     .ifa_flags = IFA_F_NODAD,
                                     .ifa_scope = RT_SCOPE_HOST,
                                     .ifa_index = LOOPBACK_INDEX};
    AUTO_ARENA struct arena arena = {0};
    struct request request = {.arena = &arena};
    begin_message(&request, RTM_NEWADDR, NLM_F_CREATE | NLM_F_ACK);
    put(&request, &header, sizeof header);
    put_bytes(&request, IFA_LOCAL, address->s6_addr + offset / 8, (ADDRESS_BITS - offset) / 8);
    return submit(fd, &request);
}

static void begin_netfilter(struct request *request, int type, int flags, int family)
{
    const struct nfgenmsg header = {(uint8_t)family, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)};
    begin_message(request, type, flags);
    put(request, &header, sizeof header);
}

static void begin_object(struct request *request, enum nf_tables_msg_types type, int flags,
                         int family)
{
    begin_netfilter(request, NFNL_SUBSYS_NFTABLES << 8 | (int)type, NLM_F_CREATE | flags, family);
}

static void begin_expression(struct request *request, const char *name)
{
    begin_nest(request, NFTA_LIST_ELEM);
    put_text(request, NFTA_EXPR_NAME, name);
    begin_nest(request, NFTA_EXPR_DATA);
}

static void end_expression(struct request *request)
{
    end_nest(request);
    end_nest(request);
}

static void put_value(struct request *request, int type, const void *bytes, size_t length)
{
    begin_nest(request, type);
    put_bytes(request, NFTA_DATA_VALUE, bytes, length);
    end_nest(request);
}

static void put_comparison(struct request *request, int operation, const void *bytes, size_t length)
{
    begin_expression(request, "cmp");
    put_number(request, NFTA_CMP_SREG, NFT_REG_1);
    put_number(request, NFTA_CMP_OP, operation);
    put_value(request, NFTA_CMP_DATA, bytes, length);
    end_expression(request);
}

/* meta l4proto tcp ip daddr != 127.0.0.0/8 redirect to :PORT; for IPv6, ip6 daddr != ::1. */
static void put_expressions(struct request *request, int family, uint16_t port)
{
    bool v4 = family == AF_INET;
    const uint8_t *loopback = v4 ? &(uint8_t){IN_LOOPBACKNET} : in6addr_loopback.s6_addr;
    size_t length = v4 ? 1 : sizeof in6addr_loopback;

    begin_expression(request, "meta");
    put_number(request, NFTA_META_KEY, NFT_META_L4PROTO);
    put_number(request, NFTA_META_DREG, NFT_REG_1);
    end_expression(request);
    put_comparison(request, NFT_CMP_EQ, &(uint8_t){IPPROTO_TCP}, 1);

    begin_expression(request, "payload");
    put_number(request, NFTA_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER);
    put_number(request, NFTA_PAYLOAD_OFFSET,
               v4 ? IPV4_DESTINATION_OFFSET : IPV6_DESTINATION_OFFSET);
    put_number(request, NFTA_PAYLOAD_LEN, (int)length);
    put_number(request, NFTA_PAYLOAD_DREG, NFT_REG_1);
    end_expression(request);
    put_comparison(request, NFT_CMP_NEQ, loopback, length);

    begin_expression(request, "immediate");
    put_number(request, NFTA_IMMEDIATE_DREG, NFT_REG_1);
    put_value(request, NFTA_IMMEDIATE_DATA, &(uint16_t){htons(port)}, sizeof port);
    end_expression(request);
    begin_expression(request, "redir");
    put_number(request, NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1);
    end_expression(request);
}

bool netlink_redirect_tcp(int fd, int family, uint16_t port)
{
    static const char table[] = "sbx";
    static const char chain[] = "output";
    AUTO_ARENA struct arena arena = {0};
    struct request request = {.arena = &arena};
    begin_netfilter(&request, NFNL_MSG_BATCH_BEGIN, 0, AF_UNSPEC);

    begin_object(&request, NFT_MSG_NEWTABLE, 0, family);
    put_text(&request, NFTA_TABLE_NAME, table);

    begin_object(&request, NFT_MSG_NEWCHAIN, 0, family);
    put_text(&request, NFTA_CHAIN_TABLE, table);
    put_text(&request, NFTA_CHAIN_NAME, chain);
    put_text(&request, NFTA_CHAIN_TYPE, "nat");
    begin_nest(&request, NFTA_CHAIN_HOOK);
    put_number(&request, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    put_number(&request, NFTA_HOOK_PRIORITY, DESTINATION_NAT_PRIORITY);
    end_nest(&request);

    begin_object(&request, NFT_MSG_NEWRULE, NLM_F_ACK, family);
    put_text(&request, NFTA_RULE_TABLE, table);
    put_text(&request, NFTA_RULE_CHAIN, chain);
    begin_nest(&request, NFTA_RULE_EXPRESSIONS);
    put_expressions(&request, family, port);
    end_nest(&request);

    begin_netfilter(&request, NFNL_MSG_BATCH_END, 0, AF_UNSPEC);
    return submit(fd, &request);
}
