/* JSON-RPC and the protocol's methods; see protocol.h. */
#include "cmd/mcp/protocol.h"

#include "base/json.h"

#include <inttypes.h>
#include <string.h>

#define META "io.modelcontextprotocol/"
#define STATELESS_VERSION "2026-07-28"

enum {
    CACHE_MILLISECONDS = 60 * 1000
};

/* The versions that `initialize` can choose, newest first. */
static const char *const handshake_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26",
                                                 "2024-11-05"};

/* The text of a string that holds no NUL, or NULL. */
static const char *name_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

/* The value if it can be a request's id or a progress token, or NULL. */
static json_t *id_at(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_string(value) || json_is_number(value) ? value : NULL;
}

static json_t *server_info(void)
{
    return json_pack("{s:s, s:s}", "name", "sbx", "version", SBX_VERSION);
}

static json_t *supported_versions(void)
{
    json_t *versions = json_pack("[s]", STATELESS_VERSION);
    for (size_t i = 0; i < COUNT(handshake_versions); i++)
        json_array_append_new(versions, json_string(handshake_versions[i]));
    return versions;
}

json_t *request_response(const struct request *request, json_t *result)
{
    if (!result)
        return request_error(request, RPC_INTERNAL_ERROR, "cannot encode the result");
    if (request->stateless)
        json_object_update_new(result, json_pack("{s:s, s:{s:o}}", "resultType", "complete",
                                                 "_meta", META "serverInfo", server_info()));
    return json_pack("{s:s, s:O, s:o}", "jsonrpc", "2.0", "id", request->id, "result", result);
}

json_t *request_error(const struct request *request, enum rpc_error code, const char *format, ...)
{
    AUTO_ARENA struct arena arena = {0};
    va_list args;
    va_start(args, format);
    json_t *message = json_text(text_vformat(&arena, format, args));
    va_end(args);
    return json_pack("{s:s, s:O*, s:{s:i, s:o}}", "jsonrpc", "2.0", "id", request->id, "error",
                     "code", code, "message", message);
}

json_t *request_progress(const struct request *request, int64_t seconds)
{
    return json_pack("{s:s, s:s, s:{s:O, s:I, s:o}}", "jsonrpc", "2.0", "method",
                     "notifications/progress", "params", "progressToken", request->progress_token,
                     "progress", (json_int_t)seconds, "message",
                     json_sprintf("%s: %" PRId64 " s so far", request->tool->name, seconds));
}

static json_t *cacheable(const struct request *request, json_t *result)
{
    if (request->stateless)
        json_object_update_new(
            result, json_pack("{s:i, s:s}", "ttlMs", CACHE_MILLISECONDS, "cacheScope", "private"));
    return request_response(request, result);
}

static json_t *initialize(const struct request *request, const json_t *params,
                          const char *instructions)
{
    const char *wanted = name_at(params, "protocolVersion");
    const char *version = handshake_versions[0];
    if (!wanted)
        return request_error(request, RPC_INVALID_PARAMS, "initialize needs a protocolVersion");
    for (size_t i = 0; i < COUNT(handshake_versions); i++)
        if (text_equal(wanted, handshake_versions[i]))
            version = wanted;
    return request_response(request, json_pack("{s:s, s:{s:{}}, s:o, s:s}", "protocolVersion",
                                               version, "capabilities", "tools", "serverInfo",
                                               server_info(), "instructions", instructions));
}

/* Returns NULL if the call is to run. Wrong arguments are the tool's error and not the protocol's,
 * so that the model sees them. */
static json_t *call_tool(struct request *request, const json_t *params)
{
    const char *name = name_at(params, "name");
    json_t *arguments = json_object_get(params, "arguments");
    if (!name || (arguments && !json_is_object(arguments) && !json_is_null(arguments)))
        return request_error(request, RPC_INVALID_PARAMS,
                             "tools/call needs a name, and an object as its arguments");
    const struct tool *tool = tools_find(name);
    if (!tool)
        return request_error(request, RPC_INVALID_PARAMS,
                             "there is no tool \"%.100s\"; tools/list shows them", name);
    struct tool_call refused = {0};
    if (!tool_check_arguments(tool, arguments, &refused.error)) {
        json_auto_t *content = json_array();
        refused.content = content;
        return request_response(request, call_result(&refused));
    }
    request->tool = tool;
    request->arguments = arguments;
    return NULL;
}

/* Returns an error response, or NULL. */
static json_t *check_version(struct request *request, const json_t *meta)
{
    const char *version = name_at(meta, META "protocolVersion");
    if (!json_object_get(meta, META "protocolVersion"))
        return NULL;
    for (size_t i = 0; version && i < COUNT(handshake_versions); i++)
        if (text_equal(version, handshake_versions[i]))
            return NULL;
    if (version && !text_equal(version, STATELESS_VERSION)) {
        json_t *response =
            request_error(request, RPC_UNSUPPORTED_VERSION, "unsupported protocol version");
        json_object_set_new(
            json_object_get(response, "error"), "data",
            json_pack("{s:o, s:s}", "supported", supported_versions(), "requested", version));
        return response;
    }
    if (!version || !json_is_object(json_object_get(meta, META "clientCapabilities")))
        return request_error(request, RPC_INVALID_PARAMS,
                             "_meta needs the string " META "protocolVersion and the object " META
                             "clientCapabilities");
    request->stateless = true;
    return NULL;
}

static json_t *answer(struct request *request, const char *method, const json_t *params,
                      const char *instructions)
{
    const json_t *meta = json_object_get(params, "_meta");
    json_t *refusal = check_version(request, meta);
    if (refusal)
        return refusal;
    request->progress_token = id_at(meta, "progressToken");
    if (text_equal(method, "initialize"))
        return initialize(request, params, instructions);
    if (text_equal(method, "ping"))
        return request_response(request, json_object());
    if (text_equal(method, "tools/list"))
        return cacheable(request, json_pack("{s:o}", "tools", tools_describe()));
    if (text_equal(method, "tools/call"))
        return call_tool(request, params);
    if (!text_equal(method, "server/discover"))
        return request_error(request, RPC_METHOD_NOT_FOUND, "there is no method \"%.100s\"",
                             method);
    request->stateless = true;
    return cacheable(request,
                     json_pack("{s:o, s:{s:{}}, s:s}", "supportedVersions", supported_versions(),
                               "capabilities", "tools", "instructions", instructions));
}

static json_t *read_message(struct request *request, const char *instructions)
{
    const json_t *message = request->message;
    const char *version = name_at(message, "jsonrpc");
    const char *method = name_at(message, "method");
    const json_t *params = json_object_get(message, "params");
    request->id = id_at(message, "id");
    if (!json_is_object(message))
        return request_error(request, RPC_INVALID_REQUEST,
                             "a message must be one object; batches are not supported");
    /* The server sends no requests, so it has no use for a response. */
    if (!method && (json_object_get(message, "result") || json_object_get(message, "error")))
        return NULL;
    if (!version || !text_equal(version, "2.0") || !method)
        return request_error(request, RPC_INVALID_REQUEST,
                             "a request needs \"jsonrpc\": \"2.0\" and a method");
    if (!json_object_get(message, "id")) {
        if (text_equal(method, "notifications/cancelled"))
            request->cancelled_id = id_at(params, "requestId");
        return NULL;
    }
    if (!request->id)
        return request_error(request, RPC_INVALID_REQUEST, "id must be a string or a number");
    if (params && !json_is_object(params))
        return request_error(request, RPC_INVALID_PARAMS, "params must be an object");
    return answer(request, method, params, instructions);
}

/* The id is recovered if it can be, or the client would wait for the request without end. */
static json_t *refuse_line(struct request *request, const struct line *line,
                           const struct job_outline *outline, const char *cause)
{
    if (outline->id)
        request->message = json_pack(
            "{s:o*}", "id", json_loadb(outline->id, outline->id_length, JSON_DECODE_ANY, NULL));
    request->id = id_at(request->message, "id");
    return request_error(request, RPC_PARSE_ERROR, "line %" PRIu64 ": %s", line->number, cause);
}

struct request request_parse(const struct line *line, const char *instructions)
{
    struct request request = {0};
    json_error_t cause = {.text = "it has too many values"};
    if (line->too_long) {
        request.response = request_error(&request, RPC_INVALID_REQUEST,
                                         "line %" PRIu64 " is longer than the limit of %d MiB",
                                         line->number, MAX_LINE_BYTES >> 20);
        return request;
    }
    struct job_outline outline = job_outline(line);
    if (outline.containers + outline.commas <= MAX_VALUES)
        request.message =
            json_loadb(line->text, line->length,
                       JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &cause);
    request.response = request.message ? read_message(&request, instructions)
                                       : refuse_line(&request, line, &outline, cause.text);
    return request;
}

void request_release(struct request *request)
{
    json_decref(request->message);
    json_decref(request->response);
    *request = (struct request){0};
}
