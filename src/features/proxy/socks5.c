/* Parses a SOCKS5 client's greeting and request; see proxy_server.h. */
#include "features/proxy/proxy_server.h"

#include <string.h>

enum {
    NO_AUTHENTICATION = 0,
    COMMAND_CONNECT = 1,
    TYPE_IPV4 = 1,
    TYPE_NAME = 3,
    TYPE_IPV6 = 4,
    ADDRESS_OFFSET = 4
};

/* Format: version, number of methods, methods. */
struct socks_message socks_parse_greeting(const uint8_t *bytes, size_t length)
{
    if (length < 2 || length < 2U + bytes[1])
        return (struct socks_message){0};
    bool acceptable = bytes[0] == SOCKS_VERSION && memchr(bytes + 2, NO_AUTHENTICATION, bytes[1]);
    return (struct socks_message){.length = 2U + bytes[1],
                                  .reply = acceptable ? SOCKS_SUCCESS : SOCKS_NO_METHOD};
}

/* Format: version, command, a zero byte, address type, address, port. */
struct socks_message socks_parse_request(const uint8_t *bytes, size_t length)
{
    if (length <= ADDRESS_OFFSET)
        return (struct socks_message){0};
    uint8_t type = bytes[ADDRESS_OFFSET - 1];
    const uint8_t *address = bytes + ADDRESS_OFFSET;
    if (type != TYPE_IPV4 && type != TYPE_NAME && type != TYPE_IPV6)
        return (struct socks_message){.length = length, .reply = SOCKS_BAD_ADDRESS_TYPE};
    size_t size = type == TYPE_NAME   ? 1U + address[0]
                  : type == TYPE_IPV4 ? sizeof(struct in_addr)
                                      : sizeof(struct in6_addr);
    struct socks_message message = {.length = ADDRESS_OFFSET + size + sizeof(uint16_t)};
    if (length < message.length)
        return (struct socks_message){0};

    bool valid = bytes[0] == SOCKS_VERSION;
    if (type == TYPE_NAME)
        valid = valid && endpoint_parse_host((const char *)address + 1, size - 1, &message.target);
    else
        message.target = endpoint_from_bytes(type == TYPE_IPV4 ? AF_INET : AF_INET6, address, 0);
    message.target.port = (uint16_t)(address[size] << 8 | address[size + 1]);
    if (bytes[1] != COMMAND_CONNECT)
        message.reply = SOCKS_BAD_COMMAND;
    else if (!valid || message.target.port == 0)
        message.reply = SOCKS_FAILURE;
    return message;
}
