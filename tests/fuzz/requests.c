/* Feeds one input to each parser that the gateway runs on others' bytes, and checks that what is
 * accepted means the same to the next reader. */
#include "features/proxy/gateway_control.h"
#include "features/proxy/http_head.h"
#include "features/proxy/proxy_server.h"
#include "policy/network_decision.h"
#include "target.h"

/* A target has one spelling, and the rule that its refusal suggests lets it through. */
static void check_target(struct arena *arena, const struct endpoint *target)
{
    const char *text = endpoint_text(arena, target, 0);
    assert(text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-_.:[]")] == '\0');
    struct endpoint again;
    bool parsed = endpoint_parse(text, strlen(text), 0, &again);
    assert(parsed && text_equal(again.host, target->host) && again.port == target->port &&
           again.numeric == target->numeric);

    struct network_plan plan = {.proxy = true};
    struct access_refusal refusal = access_check_target(arena, &plan, target);
    assert(refusal.allow && text_ends(refusal.reason, refusal.allow) &&
           strlen(refusal.allow) < sizeof(struct gateway_event){0}.allow);
    struct host_rule rule;
    parsed = network_parse_host(arena, strstr(refusal.allow, "= ") + 2, &rule, &(struct error){0});
    assert(parsed);
    vec_push(arena, &plan.allow, rule);
    assert(!access_check_target(arena, &plan, target).reason);
}

/* A body ends in the same place whether it comes at once or byte by byte. */
static void check_body(struct http_body body, const char *bytes, size_t length)
{
    struct http_body slow = body;
    size_t at = 0;
    while (at < length && http_body_scan(&slow, bytes + at, 1) == 1)
        at++;
    size_t taken = http_body_scan(&body, bytes, length);
    assert(taken == at && body.state == slow.state && body.remaining == slow.remaining);
}

/* Writing a head adds two fields, which may take it past the limit on their number. */
static bool has_room(const fields *list)
{
    return list->count + 2 <= MAX_HTTP_FIELDS;
}

static void check_request(struct arena *arena, const char *bytes, size_t head, size_t size)
{
    struct http_request request;
    if (http_parse_request(arena, bytes, head, &request))
        return;
    check_target(arena, &request.target);
    check_body(request.body, bytes + head, size - head);
    if (request.tunnel || !has_room(&request.fields))
        return;
    const char *sent =
        http_format_request(arena, &request, &(struct upstream){.authorization = ""});
    assert(http_head_length(sent, strlen(sent), 0) == strlen(sent));
    struct http_request again;
    const char *problem = http_parse_request(arena, sent, strlen(sent), &again);
    assert(!problem && text_equal(again.target.host, request.target.host) &&
           again.target.port == request.target.port && text_equal(again.path, request.path) &&
           again.body.state == request.body.state &&
           again.body.remaining == request.body.remaining);
}

static void check_response(struct arena *arena, const char *bytes, size_t head, size_t size)
{
    struct http_response response;
    if (http_parse_response(arena, bytes, head, "GET", &response) || !has_room(&response.fields))
        return;
    check_body(response.body, bytes + head, size - head);
    const char *sent = http_format_response(arena, &response, false);
    struct http_response again;
    const char *problem = http_parse_response(arena, sent, strlen(sent), "GET", &again);
    assert(!problem && again.status == response.status && again.body.state == response.body.state &&
           again.body.remaining == response.body.remaining);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    const char *bytes = (const char *)data;
    size_t head = http_head_length(bytes, size, 0);
    if (head > 0) {
        assert(http_head_length(bytes, head - 1, 0) == 0);
        assert(http_head_length(bytes, size, head - 1) == head);
        check_request(&arena, bytes, head, size);
        check_response(&arena, bytes, head, size);
    }
    check_body((struct http_body){.state = BODY_CHUNKED}, bytes, size);

    struct socks_message message = socks_parse_request(data, size);
    assert(socks_parse_greeting(data, size).length <= size && message.length <= size);
    if (message.length > 0 && message.reply == SOCKS_SUCCESS)
        check_target(&arena, &message.target);
    return 0;
}
