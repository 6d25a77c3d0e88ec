/* Parses a DNS query and formats the response to it (RFC 1035). Pure functions; they run in the
 * gateway on untrusted bytes from the command. */
#pragma once

#include "policy/network_address.h"

enum {
    DNS_PORT = 53,
    DNS_MAX_BYTES = 512 /* the largest response, and the most that is read of a query */
};

enum dns_code {
    DNS_NO_ERROR = 0,
    DNS_FORMAT_ERROR = 1,
    DNS_SERVER_FAILURE = 2,
    DNS_NO_SUCH_NAME = 3,
    DNS_NOT_IMPLEMENTED = 4
};

struct dns_query {
    size_t length;      /* of the header and the question; 0 if no response may be sent */
    enum dns_code code; /* unless it is DNS_NO_ERROR, the members below are unset */
    struct endpoint name;
    bool wants_ipv4; /* the type is A or ANY */
};

struct dns_query dns_parse_query(const uint8_t *bytes, size_t length);

/* `bytes` is the query, and `address` is the one answer, or NULL. Returns the response's length. */
size_t dns_format_response(const uint8_t *bytes, const struct dns_query *query, enum dns_code code,
                           const struct in_addr *address, uint8_t response[DNS_MAX_BYTES]);
