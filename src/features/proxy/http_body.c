/* Finds the end of an HTTP body; see http_head.h. Chunk framing must follow RFC 9112 section 7.1
 * exactly, so that the proxy and the server cannot disagree on where the body ends. */
#include "features/proxy/http_head.h"

#include <ctype.h>
#include <stdbool.h>

uint64_t http_body_data_length(const struct http_body *body)
{
    if (body->state == BODY_UNTIL_CLOSE)
        return UINT64_MAX;
    return body->state == BODY_FIXED_LENGTH || body->state == CHUNK_DATA ? body->remaining : 0;
}

void http_body_skip(struct http_body *body, size_t length)
{
    if (body->state == BODY_UNTIL_CLOSE)
        return;
    body->remaining -= length;
    if (body->remaining == 0)
        body->state = body->state == CHUNK_DATA ? CHUNK_DATA_CR : BODY_DONE;
}

static enum body_state add_digit(struct http_body *body, unsigned char byte)
{
    if (!isxdigit(byte) || body->remaining > (uint64_t)INT64_MAX / 16)
        return BODY_MALFORMED;
    int digit = isdigit(byte) ? byte - '0' : tolower(byte) - 'a' + 10;
    body->remaining = body->remaining * 16 + (uint64_t)digit;
    return CHUNK_SIZE;
}

static enum body_state next_or_malformed(bool well_formed, enum body_state next)
{
    return well_formed ? next : BODY_MALFORMED;
}

static enum body_state after_size(unsigned char byte)
{
    if (isblank(byte))
        return CHUNK_SIZE_BLANK;
    return byte == '\r' ? CHUNK_SIZE_LF : next_or_malformed(byte == ';', CHUNK_EXTENSION);
}

static enum body_state next_state(struct http_body *body, unsigned char byte)
{
    bool text = byte == '\t' || !iscntrl(byte);
    switch (body->state) {
    case BODY_CHUNKED:
        return add_digit(body, byte);
    case CHUNK_SIZE:
        return isxdigit(byte) ? add_digit(body, byte) : after_size(byte);
    case CHUNK_SIZE_BLANK:
        return after_size(byte);
    case CHUNK_EXTENSION:
        return byte == '\r' ? CHUNK_SIZE_LF : next_or_malformed(text, CHUNK_EXTENSION);
    case CHUNK_SIZE_LF:
        return next_or_malformed(byte == '\n', body->remaining ? CHUNK_DATA : TRAILER_START);
    case CHUNK_DATA_CR:
        return next_or_malformed(byte == '\r', CHUNK_DATA_LF);
    case CHUNK_DATA_LF:
        return next_or_malformed(byte == '\n', BODY_CHUNKED);
    case TRAILER_START:
        return byte == '\r' ? TRAILERS_END_LF
                            : next_or_malformed(http_is_token_byte(byte), TRAILER_NAME);
    case TRAILER_NAME:
        return byte == ':' ? TRAILER_VALUE
                           : next_or_malformed(http_is_token_byte(byte), TRAILER_NAME);
    case TRAILER_VALUE:
        return byte == '\r' ? TRAILER_LF : next_or_malformed(text, TRAILER_VALUE);
    case TRAILER_LF:
        return next_or_malformed(byte == '\n', TRAILER_START);
    case TRAILERS_END_LF:
        return next_or_malformed(byte == '\n', BODY_DONE);
    default:
        return BODY_MALFORMED;
    }
}

size_t http_body_scan(struct http_body *body, const char *bytes, size_t length)
{
    size_t at = 0;
    while (at < length && body->state != BODY_DONE && body->state != BODY_MALFORMED) {
        uint64_t data_length = http_body_data_length(body);
        if (data_length == 0) {
            body->state = next_state(body, (unsigned char)bytes[at++]);
            continue;
        }
        size_t skipped = data_length < length - at ? (size_t)data_length : length - at;
        http_body_skip(body, skipped);
        at += skipped;
    }
    return at;
}
