/* Reads one input as a line from an MCP client. It has at most one effect, and a response is one
 * line of JSON with either a result or an error. */
#include "cmd/mcp/protocol.h"

#include "base/json.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    struct line line = {
        .number = 1, .text = text_slice(&arena, (const char *)data, size), .length = size};
    struct request request = request_parse(&line, "instructions");
    assert(!!request.response + !!request.tool + !!request.cancelled_id <= 1);
    assert(!request.id || request.response || request.tool ||
           !json_is_string(json_object_get(request.message, "method")) ||
           json_object_get(request.message, "result") || json_object_get(request.message, "error"));
    if (request.response) {
        json_auto_t *again = json_loads(json_line(&arena, request.response), JSON_ALLOW_NUL, NULL);
        assert(!json_object_get(again, "result") != !json_object_get(again, "error"));
    }
    request_release(&request);
    return 0;
}
