/* Hosts and ports in a canonical form. The supervisor parses policy text with it, and the gateway
 * parses the command's requests. Neither input is trusted. */
#pragma once

#include "base/arena.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
    MAX_HOST_LENGTH = 253,
    ADDRESS_BITS = 128,
    IPV4_OFFSET_BITS = 96 /* an IPv4 address is held as ::ffff:a.b.c.d */
};

struct endpoint {
    char host[MAX_HOST_LENGTH + 1]; /* in lower case with no final dot, or as inet_ntop prints it */
    bool numeric;
    struct in6_addr address; /* if numeric */
    uint16_t port;
};

/* A CIDR block: the addresses whose first `bits` bits equal those of `base`. */
struct cidr {
    struct in6_addr base;
    unsigned bits;
};

/* The synthetic addresses that the gateway's DNS stub gives out: 198.18.0.0/16, half of the block
 * that is reserved for benchmarks. */
extern const struct cidr dns_stub_block;

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Accepts only decimal digits, and a value up to `largest`. */
bool number_parse(const char *text, size_t length, uint64_t largest, uint64_t *number);
/* Accepts 1 to 65535. */
bool port_parse(const char *text, size_t length, uint16_t *port);

/* Parses a name, an IPv6 address without brackets, or an IPv4 address in any form that a resolver
 * accepts, such as 0x7f.1. Sets the port to 0. */
bool endpoint_parse_host(const char *text, size_t length, struct endpoint *endpoint);
/* Parses HOST[:PORT] in URL syntax. If `default_port` is 0, the port is required. */
bool endpoint_parse(const char *text, size_t length, uint16_t default_port,
                    struct endpoint *endpoint);

/* `bytes` is a struct in_addr or a struct in6_addr, as `family` says. */
struct endpoint endpoint_from_bytes(int family, const void *bytes, uint16_t port);
struct endpoint endpoint_from_socket(const struct sockaddr *address, uint16_t port);
struct endpoint endpoint_loopback(int family, uint16_t port);

/* False for a name, even localhost. */
bool endpoint_is_loopback(const struct endpoint *endpoint);

/* These two require a numeric endpoint. */
int endpoint_family(const struct endpoint *endpoint);
socklen_t endpoint_to_socket(const struct endpoint *endpoint, union socket_address *address);

/* Formats HOST:PORT in URL syntax, omitting the port if it equals `default_port`. */
const char *endpoint_text(struct arena *arena, const struct endpoint *endpoint,
                          uint16_t default_port);

/* An IPv6 block never contains an IPv4 address, even though both are stored as IPv6. */
bool cidr_contains(const struct cidr *block, const struct in6_addr *address);
