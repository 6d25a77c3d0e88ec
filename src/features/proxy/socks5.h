/* Parses a SOCKS5 client's greeting and request (RFC 1928). Pure functions; run in the gateway on
 * untrusted bytes from the command. */
#pragma once

#include "policy/network_address.h"

enum {
    SOCKS_VERSION = 5
};

/* Reply codes, for both the greeting and the request. */
enum socks_reply {
    SOCKS_SUCCESS = 0,
    SOCKS_FAILURE = 1,
    SOCKS_NOT_ALLOWED = 2,
    SOCKS_UNREACHABLE = 4,
    SOCKS_BAD_COMMAND = 7,
    SOCKS_BAD_ADDRESS_TYPE = 8,
    SOCKS_NO_METHOD = 0xff
};

struct socks_message {
    size_t length; /* 0 if the message is incomplete; the other members are then unset */
    enum socks_reply reply;
    struct endpoint target; /* valid for a request whose reply is SOCKS_SUCCESS */
};

struct socks_message socks_parse_greeting(const uint8_t *bytes, size_t length);
struct socks_message socks_parse_request(const uint8_t *bytes, size_t length);
