/* Finds where an HTTP message's body ends, as its bytes go by unchanged. Pure; run by the gateway
 * on bytes from the command and from servers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A zeroed body is an empty one. */
struct http_body {
    enum body_state {
        BODY_DONE,
        BODY_MALFORMED,
        BODY_UNTIL_CLOSE,
        BODY_FIXED_LENGTH, /* `remaining` more bytes, which is not 0 */
        BODY_CHUNKED,      /* at the start of a chunk; the states below are within one */
        CHUNK_SIZE,
        CHUNK_EXTENSION,
        CHUNK_SIZE_LF,
        CHUNK_DATA,
        CHUNK_DATA_CR,
        CHUNK_DATA_LF,
        TRAILER_START,
        TRAILER_LINE,
        TRAILER_LF,
        TRAILERS_END_LF
    } state;
    uint64_t remaining;
};

/* Returns how many of the bytes belong to the body. It is fewer than `length` only if the state is
 * then BODY_DONE or BODY_MALFORMED. */
size_t http_body_scan(struct http_body *body, const char *bytes, size_t length);

/* How many of the next bytes need not be looked at; body_skip passes up to that many. */
uint64_t http_body_data_length(const struct http_body *body);
void http_body_skip(struct http_body *body, size_t length);
