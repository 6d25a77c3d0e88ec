/* Hosts and ports in their one canonical form. Used by the supervisor on a policy's text and by
 * the gateway on the command's bytes, so it trusts neither. */
#pragma once

#include "util/arena.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

enum {
    HTTP_PORT = 80,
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

/* The addresses that share the first `bits` of `base`. */
struct cidr {
    struct in6_addr base;
    unsigned bits;
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Decimal digits alone, up to `largest`. */
bool number_parse(const char *text, size_t length, uint64_t largest, uint64_t *number);
/* 1 to 65535. */
bool port_parse(const char *text, size_t length, uint16_t *port);

/* A name, an IPv6 address without brackets, or an IPv4 address in any spelling that a resolver
 * would take for one, such as 0x7f.1. Sets the port to 0. */
bool endpoint_parse_host(const char *text, size_t length, struct endpoint *endpoint);
/* HOST[:PORT] as a URL has it. With a `default_port` of 0 the port is required. */
bool endpoint_parse(const char *text, size_t length, uint16_t default_port,
                    struct endpoint *endpoint);

/* `bytes` is a struct in_addr or a struct in6_addr, as `family` says. */
struct endpoint endpoint_from_bytes(int family, const void *bytes, uint16_t port);
struct endpoint endpoint_from_socket(const struct sockaddr *address, uint16_t port);
struct endpoint endpoint_loopback(int family, uint16_t port);

/* For a numeric endpoint. */
int endpoint_family(const struct endpoint *endpoint);
socklen_t endpoint_to_socket(const struct endpoint *endpoint, union socket_address *address);

/* HOST:PORT as a URL has it, without the port if that is `default_port`. */
const char *endpoint_text(struct arena *arena, const struct endpoint *endpoint,
                          uint16_t default_port);

/* An IPv6 block holds no IPv4 address. */
bool cidr_contains(const struct cidr *block, const struct in6_addr *address);
