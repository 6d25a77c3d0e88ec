/* Parses the heads of HTTP/1 messages and formats them anew, so that the recipient cannot interpret
 * them differently, and finds the end of a body without changing its bytes. Pure functions; run in
 * the gateway on untrusted bytes from the command and from servers. */
#pragma once

#include "base/name_value_list.h"
#include "policy/network_rules.h"

enum {
    MAX_HEAD_BYTES = 32 * 1024,
    MAX_HTTP_FIELDS = 256
};

enum http_status {
    HTTP_SWITCHING_PROTOCOLS = 101,
    HTTP_OK = 200,
    HTTP_NO_CONTENT = 204,
    HTTP_MULTIPLE_CHOICES = 300,
    HTTP_NOT_MODIFIED = 304,
    HTTP_BAD_REQUEST = 400,
    HTTP_FORBIDDEN = 403,
    HTTP_PROXY_AUTH_REQUIRED = 407,
    HTTP_REQUEST_TIMEOUT = 408,
    HTTP_HEAD_TOO_LARGE = 431,
    HTTP_BAD_GATEWAY = 502,
    HTTP_UNAVAILABLE = 503,
    HTTP_GATEWAY_TIMEOUT = 504
};

/* Whether a method or the name of a field may contain the byte. */
bool http_is_token_byte(unsigned char byte);

/* A zeroed struct describes an empty body. */
struct http_body {
    enum body_state {
        BODY_DONE,
        BODY_MALFORMED,
        BODY_UNTIL_CLOSE,
        BODY_FIXED_LENGTH, /* `remaining` bytes are left, at least 1 */
        BODY_CHUNKED,      /* at the start of a chunk; the states below are inside one */
        CHUNK_SIZE,
        CHUNK_SIZE_BLANK,
        CHUNK_EXTENSION,
        CHUNK_SIZE_LF,
        CHUNK_DATA,
        CHUNK_DATA_CR,
        CHUNK_DATA_LF,
        TRAILER_START,
        TRAILER_NAME,
        TRAILER_VALUE,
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

struct http_request {
    const char *method;
    struct endpoint target;
    bool tunnel;      /* CONNECT; the members below do not apply to it */
    const char *path; /* with the query */
    const char *version;
    fields fields;
    struct http_body body;
    bool last; /* the client will send no further request on this connection */

    /* For a request inside a tunnel, whose connection to the server is kept for the next one. */
    bool in_tunnel;
    bool tls;
    bool closes_server;  /* that connection must not carry another request after all */
    const char *upgrade; /* the protocol to ask the server for, or NULL */
};

struct http_response {
    unsigned status;
    const char *reason;
    fields fields;
    struct http_body body;
    bool last; /* the server will answer no further request on this connection */
};

/* Returns the length of the head at `bytes`, or 0 if it is incomplete. The first `searched` bytes
 * are already known not to contain its end. */
size_t http_head_length(const char *bytes, size_t length, size_t searched);

/* Both take a complete head, and return NULL or a description of the error. */
const char *http_parse_request(struct arena *arena, const char *head, size_t length,
                               struct http_request *request);
const char *http_parse_response(struct arena *arena, const char *head, size_t length,
                                const char *method, struct http_response *response);

/* Parses a request that was sent inside a tunnel to `target`, and so has a path and no URL. */
const char *http_parse_tunnelled(struct arena *arena, const char *head, size_t length,
                                 const struct endpoint *target, struct http_request *request);

/* Formats the head to forward to the target, or to `upstream` if that is not NULL. The Host field
 * is always the checked target, whatever the client sent, as RFC 9112 section 3.2.2 requires. */
const char *http_format_request(struct arena *arena, const struct http_request *request,
                                const struct upstream *upstream);
const char *http_format_connect(struct arena *arena, const struct endpoint *target,
                                const struct upstream *upstream);
const char *http_format_response(struct arena *arena, const struct http_response *response,
                                 bool last);

/* Formats a complete error response from the proxy itself, with `message` as its body. */
const char *http_format_error(struct arena *arena, enum http_status status, const char *message);
