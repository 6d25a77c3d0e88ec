/* Finds where a body ends; see body.h. Chunks must be framed exactly as RFC 9112 section 7.1 says,
 * so that no server can see the end anywhere else. */
#include "net/body.h"

#include <ctype.h>
#include <stdbool.h>

uint64_t body_opaque(const struct body *body)
{
    if (body->state == BODY_UNTIL_CLOSE)
        return UINT64_MAX;
    return body->state == BODY_COUNTED || body->state == CHUNK_DATA ? body->remaining : 0;
}

void body_skip(struct body *body, size_t length)
{
    if (body->state == BODY_UNTIL_CLOSE)
        return;
    body->remaining -= length;
    if (body->remaining == 0)
        body->state = body->state == CHUNK_DATA ? CHUNK_DATA_CR : BODY_DONE;
}

static enum body_state add_digit(struct body *body, unsigned char byte)
{
    if (!isxdigit(byte) || body->remaining > (uint64_t)INT64_MAX / 16)
        return BODY_MALFORMED;
    int digit = isdigit(byte) ? byte - '0' : tolower(byte) - 'a' + 10;
    body->remaining = body->remaining * 16 + (uint64_t)digit;
    return CHUNK_SIZE;
}

static enum body_state only_if(bool well_formed, enum body_state next)
{
    return well_formed ? next : BODY_MALFORMED;
}

static enum body_state next_state(struct body *body, unsigned char byte)
{
    bool text = byte == '\t' || !iscntrl(byte);
    switch (body->state) {
    case BODY_CHUNKED:
        return add_digit(body, byte);
    case CHUNK_SIZE:
        if (byte == ';' || isblank(byte))
            return CHUNK_EXTENSION;
        return byte == '\r' ? CHUNK_SIZE_LF : add_digit(body, byte);
    case CHUNK_EXTENSION:
        return byte == '\r' ? CHUNK_SIZE_LF : only_if(text, CHUNK_EXTENSION);
    case CHUNK_SIZE_LF:
        return only_if(byte == '\n', body->remaining ? CHUNK_DATA : TRAILER_START);
    case CHUNK_DATA_CR:
        return only_if(byte == '\r', CHUNK_DATA_LF);
    case CHUNK_DATA_LF:
        return only_if(byte == '\n', BODY_CHUNKED);
    case TRAILER_START:
        return byte == '\r' ? TRAILERS_END_LF : only_if(text, TRAILER_LINE);
    case TRAILER_LINE:
        return byte == '\r' ? TRAILER_LF : only_if(text, TRAILER_LINE);
    case TRAILER_LF:
        return only_if(byte == '\n', TRAILER_START);
    case TRAILERS_END_LF:
        return only_if(byte == '\n', BODY_DONE);
    default:
        return BODY_MALFORMED;
    }
}

size_t body_scan(struct body *body, const char *bytes, size_t length)
{
    size_t at = 0;
    while (at < length && body->state != BODY_DONE && body->state != BODY_MALFORMED) {
        uint64_t opaque = body_opaque(body);
        if (opaque == 0) {
            body->state = next_state(body, (unsigned char)bytes[at++]);
            continue;
        }
        size_t passed = opaque < length - at ? (size_t)opaque : length - at;
        body_skip(body, passed);
        at += passed;
    }
    return at;
}
