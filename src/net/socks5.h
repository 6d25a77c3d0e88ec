/* Reads a SOCKS5 client's two messages (RFC 1928). Pure; run by the gateway on the command's bytes.
 */
#pragma once

#include "net/endpoint.h"

enum {
    SOCKS_VERSION = 5
};

/* The answers to a greeting, and to a request. */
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
    size_t length; /* 0: more bytes are needed, and the rest does not count */
    enum socks_reply reply;
    struct endpoint target; /* of a request that may go on */
};

struct socks_message socks_parse_greeting(const uint8_t *bytes, size_t length);
struct socks_message socks_parse_request(const uint8_t *bytes, size_t length);
