/* A datagram from the command to the gateway's DNS stub. */
#include "target.h"

#include "features/proxy/dns_message.h"

enum {
    ID_BYTES = 2,
    FLAG_RESPONSE = 0x80
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dns_query query = dns_parse_query(data, size);
    assert(query.length <= size);
    if (query.length == 0)
        return 0;
    bool valid = query.code == DNS_NO_ERROR;
    struct endpoint same;
    assert(!valid || (endpoint_parse_host(query.name.host, strlen(query.name.host), &same) &&
                      !same.numeric && text_equal(same.host, query.name.host)));

    uint8_t response[DNS_MAX_BYTES];
    size_t length = dns_format_response(data, &query, query.code,
                                        valid ? &(struct in_addr){0} : NULL, response);
    assert(length <= sizeof response && memcmp(response, data, ID_BYTES) == 0);
    /* A response is never answered, and it repeats the question. */
    assert(dns_parse_query(response, length).length == 0);
    response[ID_BYTES] ^= FLAG_RESPONSE;
    struct dns_query again = dns_parse_query(response, length);
    assert(again.length == query.length && again.code == query.code &&
           text_equal(again.name.host, query.name.host));
    return 0;
}
