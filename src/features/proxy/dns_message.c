/* Parses a DNS query and formats the response to it; see dns_message.h. */
#include "features/proxy/dns_message.h"

#include <string.h>

/* The header is an id, two bytes of flags, and the numbers of questions, answers, authority records
 * and additional records. A question is a name, a type and a class. */
enum {
    FLAGS_OFFSET = 2,
    QUESTIONS_OFFSET = 4,
    ANSWERS_OFFSET = 6,
    HEADER_BYTES = 12,
    TYPE_AND_CLASS_BYTES = 4,
    MAX_LABEL_BYTES = 63,
    FLAG_RESPONSE = 0x8000,
    OPCODE_MASK = 0x7800,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    TYPE_A = 1,
    TYPE_ANY = 255,
    CLASS_INTERNET = 1,
    NAME_POINTER = 0xc0,
    TIME_TO_LIVE = 60
};

static unsigned read_16(const uint8_t *bytes)
{
    return (unsigned)bytes[0] << 8 | bytes[1];
}

static void write_16(uint8_t *bytes, unsigned value)
{
    bytes[0] = (uint8_t)(value >> 8);
    bytes[1] = (uint8_t)value;
}

struct dns_query dns_parse_query(const uint8_t *bytes, size_t length)
{
    if (length < HEADER_BYTES || read_16(bytes + FLAGS_OFFSET) & FLAG_RESPONSE)
        return (struct dns_query){0};
    if (read_16(bytes + FLAGS_OFFSET) & OPCODE_MASK)
        return (struct dns_query){.length = HEADER_BYTES, .code = DNS_NOT_IMPLEMENTED};
    const struct dns_query malformed = {.length = HEADER_BYTES, .code = DNS_FORMAT_ERROR};
    if (read_16(bytes + QUESTIONS_OFFSET) != 1)
        return malformed;

    /* A compression pointer fails as a label that is too long: no name precedes the question. */
    char text[MAX_HOST_LENGTH + 1];
    size_t used = 0;
    size_t at = HEADER_BYTES;
    bool dotted_label = false;
    while (at < length && bytes[at] != 0) {
        size_t size = bytes[at++];
        if (size > MAX_LABEL_BYTES || size > length - at || size >= sizeof text - used)
            return malformed;
        dotted_label |= memchr(bytes + at, '.', size) != NULL;
        memcpy(text + used, bytes + at, size);
        text[used + size] = '.';
        used += size + 1;
        at += size;
    }
    if (length - at < 1 + TYPE_AND_CLASS_BYTES)
        return malformed;

    unsigned type = read_16(bytes + at + 1);
    struct dns_query query = {.length = at + 1 + TYPE_AND_CLASS_BYTES,
                              .wants_ipv4 = type == TYPE_A || type == TYPE_ANY};
    if (read_16(bytes + at + 3) != CLASS_INTERNET)
        query.code = DNS_NOT_IMPLEMENTED;
    else if (used == 0 || dotted_label || !endpoint_parse_host(text, used, &query.name) ||
             query.name.numeric)
        query.code = DNS_NO_SUCH_NAME;
    return query;
}

size_t dns_format_response(const uint8_t *bytes, const struct dns_query *query, enum dns_code code,
                           const struct in_addr *address, uint8_t response[DNS_MAX_BYTES])
{
    /* The name as a pointer to the question, the type, the class, the TTL and the data's length. */
    static const uint8_t record[] = {
        NAME_POINTER,   HEADER_BYTES, 0, TYPE_A, 0, CLASS_INTERNET, 0, 0, 0, TIME_TO_LIVE, 0,
        sizeof *address};
    unsigned copied = read_16(bytes + FLAGS_OFFSET) & (OPCODE_MASK | FLAG_RECURSION_DESIRED);
    memcpy(response, bytes, query->length);
    memset(response + QUESTIONS_OFFSET, 0, HEADER_BYTES - QUESTIONS_OFFSET);
    write_16(response + FLAGS_OFFSET, copied | FLAG_RESPONSE | FLAG_RECURSION_AVAILABLE | code);
    write_16(response + QUESTIONS_OFFSET, query->length > HEADER_BYTES);
    if (!address)
        return query->length;
    write_16(response + ANSWERS_OFFSET, 1);
    memcpy(response + query->length, record, sizeof record);
    memcpy(response + query->length + sizeof record, address, sizeof *address);
    return query->length + sizeof record + sizeof *address;
}
