/* Parses hosts and ports into a canonical form; see network_address.h. */
#include "policy/network_address.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

enum {
    MAX_LABEL_LENGTH = 63,
    IPV4_OFFSET = IPV4_OFFSET_BITS / 8
};

const struct cidr dns_stub_block = {{.s6_addr = {[10] = 0xff, 0xff, 198, 18}},
                                    IPV4_OFFSET_BITS + 16};

bool number_parse(const char *text, size_t length, uint64_t largest, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < length; i++)
        if (!isdigit((unsigned char)text[i]) || __builtin_mul_overflow(*number, 10U, number) ||
            __builtin_add_overflow(*number, (unsigned)(text[i] - '0'), number))
            return false;
    return length > 0 && *number <= largest;
}

bool port_parse(const char *text, size_t length, uint16_t *port)
{
    uint64_t number = 0;
    if (!number_parse(text, length, UINT16_MAX, &number) || number == 0)
        return false;
    *port = (uint16_t)number;
    return true;
}

int endpoint_family(const struct endpoint *endpoint)
{
    return IN6_IS_ADDR_V4MAPPED(&endpoint->address) ? AF_INET : AF_INET6;
}

struct endpoint endpoint_from_bytes(int family, const void *bytes, uint16_t port)
{
    struct endpoint endpoint = {.numeric = true, .port = port};
    uint8_t *address = endpoint.address.s6_addr;
    if (family == AF_INET) {
        address[IPV4_OFFSET - 2] = address[IPV4_OFFSET - 1] = 0xff;
        memcpy(address + IPV4_OFFSET, bytes, sizeof(struct in_addr));
    } else {
        memcpy(address, bytes, sizeof(struct in6_addr));
    }
    family = endpoint_family(&endpoint);
    inet_ntop(family, address + (family == AF_INET ? IPV4_OFFSET : 0), endpoint.host,
              sizeof endpoint.host);
    return endpoint;
}

struct endpoint endpoint_from_socket(const struct sockaddr *address, uint16_t port)
{
    if (address->sa_family == AF_INET)
        return endpoint_from_bytes(AF_INET, &((const struct sockaddr_in *)address)->sin_addr, port);
    return endpoint_from_bytes(AF_INET6, &((const struct sockaddr_in6 *)address)->sin6_addr, port);
}

struct endpoint endpoint_loopback(int family, uint16_t port)
{
    static const uint8_t v4[] = {127, 0, 0, 1};
    return endpoint_from_bytes(family, family == AF_INET ? v4 : in6addr_loopback.s6_addr, port);
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
    return endpoint->numeric &&
           (text_starts(endpoint->host, "127.") || text_equal(endpoint->host, "::1"));
}

socklen_t endpoint_to_socket(const struct endpoint *endpoint, union socket_address *address)
{
    if (endpoint_family(endpoint) == AF_INET6) {
        address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6,
                                            .sin6_port = htons(endpoint->port),
                                            .sin6_addr = endpoint->address};
        return sizeof address->v6;
    }
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(endpoint->port)};
    memcpy(&address->v4.sin_addr, endpoint->address.s6_addr + IPV4_OFFSET, sizeof(struct in_addr));
    return sizeof address->v4;
}

static bool is_name(const char *name)
{
    for (const char *label = name;; label++) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (length == 0 || length > MAX_LABEL_LENGTH)
            return false;
        label += length;
        if (*label != '.')
            return *label == '\0';
    }
}

/* No top-level domain is numeric, so such a name is either an IPv4 address or invalid. */
static bool ends_in_number(const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *label = dot ? dot + 1 : name;
    if (text_starts(label, "0x"))
        return label[2 + strspn(label + 2, "0123456789abcdef")] == '\0';
    return label[strspn(label, "0123456789")] == '\0';
}

bool endpoint_parse_host(const char *text, size_t length, struct endpoint *endpoint)
{
    *endpoint = (struct endpoint){0};
    if (length > 0 && text[length - 1] == '.' && !memchr(text, ':', length))
        length--;
    if (length > MAX_HOST_LENGTH || memchr(text, '\0', length))
        return false;
    for (size_t i = 0; i < length; i++)
        endpoint->host[i] = (char)tolower((unsigned char)text[i]);

    struct in6_addr v6;
    struct in_addr v4;
    if (!strchr(endpoint->host, '%') && inet_pton(AF_INET6, endpoint->host, &v6) == 1) {
        *endpoint = endpoint_from_bytes(AF_INET6, &v6, 0);
        return true;
    }
    if (!is_name(endpoint->host))
        return false;
    if (!ends_in_number(endpoint->host))
        return true;
    if (!inet_aton(endpoint->host, &v4))
        return false;
    *endpoint = endpoint_from_bytes(AF_INET, &v4, 0);
    return true;
}

bool endpoint_parse(const char *text, size_t length, uint16_t default_port,
                    struct endpoint *endpoint)
{
    const char *end = text + length;
    bool bracketed = length > 0 && text[0] == '[';
    const char *host = text + bracketed;
    const char *host_end = memchr(text, bracketed ? ']' : ':', length);
    if (bracketed && (!host_end || !memchr(host, ':', (size_t)(host_end - host))))
        return false;
    if (!host_end)
        host_end = end;
    if (!endpoint_parse_host(host, (size_t)(host_end - host), endpoint))
        return false;

    const char *rest = host_end + bracketed;
    endpoint->port = default_port;
    if (rest == end)
        return default_port != 0;
    return *rest == ':' && port_parse(rest + 1, (size_t)(end - rest - 1), &endpoint->port);
}

const char *endpoint_text(struct arena *arena, const struct endpoint *endpoint,
                          uint16_t default_port)
{
    const char *host = strchr(endpoint->host, ':') ? text_format(arena, "[%s]", endpoint->host)
                                                   : text_copy(arena, endpoint->host);
    return endpoint->port == default_port ? host
                                          : text_format(arena, "%s:%u", host, endpoint->port);
}

bool cidr_contains(const struct cidr *block, const struct in6_addr *address)
{
    if (IN6_IS_ADDR_V4MAPPED(&block->base) != IN6_IS_ADDR_V4MAPPED(address))
        return false;
    unsigned whole = block->bits / 8;
    unsigned rest = block->bits % 8;
    return memcmp(block->base.s6_addr, address->s6_addr, whole) == 0 &&
           (rest == 0 || (block->base.s6_addr[whole] ^ address->s6_addr[whole]) >> (8 - rest) == 0);
}
