/* The messages of the Model Context Protocol: revision 2026-07-28, in which each request names its
 * version, and the earlier revisions, which begin with `initialize`. This part does no I/O, and
 * trusts nothing in a line. */
#pragma once

#include "cmd/mcp/tools.h"

enum rpc_error {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_UNSUPPORTED_VERSION = -32022,
};

/* A line from the client. At most one of `response`, `tool` and `cancelled_id` is set. */
struct request {
    json_t *message; /* owned; the other values lie in it, or are NULL */
    json_t *id;
    json_t *progress_token;
    bool stateless; /* of revision 2026-07-28 */

    json_t *response; /* owned */
    const struct tool *tool;
    json_t *arguments;
    json_t *cancelled_id;
};

/* `instructions` is the text that the server offers the model. */
struct request request_parse(const struct line *line, const char *instructions);
void request_release(struct request *request);

/* Each returns a new message. The first takes over `result`. */
json_t *request_response(const struct request *request, json_t *result);
__attribute__((format(printf, 3, 4))) json_t *
request_error(const struct request *request, enum rpc_error code, const char *format, ...);
json_t *request_progress(const struct request *request, int64_t seconds);
