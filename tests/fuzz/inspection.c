/* Feeds one input to the parsers of `secret` and `allow_request`, to the normalizer of paths, and
 * to the gateway's check of a request inside a tunnel. */
#include "features/proxy/inspect_request.h"
#include "policy/request_rules.h"
#include "policy/secret_mask.h"
#include "target.h"

#include <strings.h>

/* No request can spell it, because a head has no such control character. */
#define VALUE "\1value"

static void check_path(struct arena *arena, const char *text)
{
    const char *normal = request_normalize(arena, text);
    if (!normal)
        return;
    const char *path = text_format(arena, "%.*s/", (int)strcspn(normal, "?"), normal);
    assert(!strstr(path, "/../") && !strstr(path, "/./") && !strcasestr(path, "%2e"));
    const char *again = request_normalize(arena, normal);
    assert(again && text_equal(again, normal));
}

static struct network_plan make_plan(struct arena *arena)
{
    struct network_plan plan = {.proxy = true};
    struct request_rule request;
    struct secret_rule secret;
    bool parsed = request_rule_parse(arena, "* example.org/a/*", &request, &(struct error){0}) &&
                  secret_rule_parse(arena, "TOKEN@example.org", &secret, &(struct error){0});
    assert(parsed);
    request.host.requests_only = true;
    secret.placeholder = PLACEHOLDER_PREFIX "0";
    vec_push(arena, &plan.requests, request);
    vec_push(arena, &plan.allow, request.host);
    vec_push(arena, &plan.secrets, secret);
    return plan;
}

/* What is forwarded is under /a/, and has the value in no other place than Authorization. */
static void check_request(struct arena *arena, const char *head, size_t length)
{
    const struct endpoint target = {.host = "example.org", .port = HTTPS_PORT};
    struct network_plan plan = make_plan(arena);
    struct http_request request;
    strings values = {0};
    strings_add(arena, &values, VALUE);
    if (http_parse_tunnelled(arena, head, length, &target, &request))
        return;
    request.tls = true;
    struct access_refusal refusal = inspect_request(arena, &plan, &values, &request);
    assert(!refusal.reason || !strstr(refusal.reason, VALUE));
    if (refusal.reason)
        return;
    assert(text_starts(request.path, "/a/") && !request.upgrade);
    const char *sent = http_format_request(arena, &request, NULL);
    assert(http_head_length(sent, strlen(sent), 0) == strlen(sent));
    strings lines = text_split(arena, sent, "\r\n");
    vec_each (line, &lines)
        assert(!strstr(*line, VALUE) ||
               strncasecmp(*line, "Authorization:", strlen("Authorization:")) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    const char *text = text_slice(&arena, (const char *)data, size);
    struct secret_rule secret;
    struct request_rule request;
    if (secret_rule_parse(&arena, text, &secret, &(struct error){0}))
        assert(secret.host.port != 0 && !strchr(secret.host.text, '*'));
    if (request_rule_parse(&arena, text, &request, &(struct error){0}))
        assert(*request.path == '/');
    check_path(&arena, text_format(&arena, "/%s", text));
    size_t head = http_head_length((const char *)data, size, 0);
    if (head > 0)
        check_request(&arena, (const char *)data, head);
    return 0;
}
