/* Reads the heads of HTTP/1 messages and writes them afresh, so that the next reader cannot take
 * them to mean anything else. Pure; run by the gateway on bytes from the command and from servers.
 */
#pragma once

#include "net/http_body.h"
#include "net/rules.h"
#include "util/text.h"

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

struct http_field {
    const char *name;
    const char *value;
};

typedef VEC(struct http_field) http_fields;

struct http_request {
    const char *method;
    struct endpoint target;
    bool tunnel;      /* CONNECT, for which the rest does not count */
    const char *path; /* with the query */
    const char *version;
    http_fields fields;
    struct http_body body;
    bool last; /* the client will send no other on this connection */
};

struct http_response {
    unsigned status;
    const char *reason;
    http_fields fields;
    struct http_body body;
};

/* The length of the head at `bytes`, or 0 if its end has not come. The first `searched` bytes are
 * known not to hold the end. */
size_t http_head_length(const char *bytes, size_t length, size_t searched);

/* Each takes a whole head, and returns NULL or what is wrong with it. */
const char *http_parse_request(struct arena *arena, const char *head, size_t length,
                               struct http_request *request);
const char *http_parse_response(struct arena *arena, const char *head, size_t length,
                                const char *method, struct http_response *response);

/* The head to send on, to the target or else to `upstream`. Its Host is the target that was
 * checked, whatever the client gave, as RFC 9112 section 3.2.2 demands. */
const char *http_format_request(struct arena *arena, const struct http_request *request,
                                const struct upstream *upstream);
const char *http_format_connect(struct arena *arena, const struct endpoint *target,
                                const struct upstream *upstream);
const char *http_format_response(struct arena *arena, const struct http_response *response,
                                 bool last);

/* A whole response of the proxy's own, with `message` as its body. */
const char *http_format_error(struct arena *arena, enum http_status status, const char *message);
