/* Finds the end of an HTTP message body by scanning its bytes, without changing them. Pure
 * functions; run in the gateway on untrusted bytes from the command and from servers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A zeroed struct describes an empty body. */
struct http_body {
    enum body_state {
        BODY_DONE,
        BODY_MALFORMED,
        BODY_UNTIL_CLOSE,
        BODY_FIXED_LENGTH, /* `remaining` bytes are left, at least 1 */
        BODY_CHUNKED,      /* at the start of a chunk; the states below are inside one */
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

/* Returns how many of `bytes` belong to the body. The result is less than `length` only if the new
 * state is BODY_DONE or BODY_MALFORMED. */
size_t http_body_scan(struct http_body *body, const char *bytes, size_t length);

/* Returns how many of the next bytes are plain data that needs no scanning. http_body_skip advances
 * by at most that many. */
uint64_t http_body_data_length(const struct http_body *body);
void http_body_skip(struct http_body *body, size_t length);
