/* Checks one request and inserts the secrets; see inspect_request.h. */
#include "features/proxy/inspect_request.h"

#include "base/clock.h"
#include "plan/upstream_proxy.h"
#include "policy/request_rules.h"
#include "policy/secret_mask.h"

#include <string.h>
#include <strings.h>

#define LETTERS_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

enum {
    MAX_QUOTED_PATH = 160,
    MAX_QUOTED_FIELD = 64
};

static const struct field *find_field(const struct http_request *request, const char *name)
{
    /* text_same_word treats _ and - as equal, as CGI and WSGI servers do. */
    vec_each (field, &request->fields)
        if (text_same_word(field->name, name))
            return field;
    return NULL;
}

static const char *check_host_field(struct arena *arena, const struct http_request *request)
{
    const struct endpoint *target = &request->target;
    struct endpoint named;
    vec_each (field, &request->fields)
        if (text_same_word(field->name, "Host") &&
            !(endpoint_parse(field->value, strlen(field->value), target->port, &named) &&
              text_equal(named.host, target->host) && named.port == target->port))
            return text_format(arena, "its Host field names another host, %.100s", field->value);
    return NULL;
}

/* The protocol of a requested upgrade, or NULL. An offer of HTTP/2 is dropped, since the client
 * then carries on with HTTP/1. */
static const char *requested_upgrade(const struct http_request *request)
{
    const struct field *upgrade = find_field(request, "Upgrade");
    return upgrade && !strcasestr(upgrade->value, "h2") ? upgrade->value : NULL;
}

/* Returns why a server could act on another request than the one that the rules see, or NULL. */
static const char *find_ambiguity(struct arena *arena, const struct http_request *request)
{
    static const char *const overrides[] = {"X-HTTP-Method-Override", "X-HTTP-Method",
                                            "X-Method-Override", "X-Original-URL", "X-Rewrite-URL"};
    for (size_t i = 0; i < COUNT(overrides); i++)
        if (find_field(request, overrides[i]))
            return text_format(arena, "allow_request allows no %s field", overrides[i]);
    if (requested_upgrade(request))
        return "allow_request allows no upgrade; for a WebSocket, use allow_host";
    /* A server that expects no body would read it as the next request. */
    if (request->body.state != BODY_DONE &&
        (text_equal(request->method, "GET") || text_equal(request->method, "HEAD")))
        return "allow_request allows no body with this method";
    return NULL;
}

/* Decodes base64 with or without its padding. `data` is NULL if the text is anything else. */
static struct buffer decode_base64(struct arena *arena, const char *text)
{
    static const char alphabet[] = LETTERS_AND_DIGITS "+/";
    size_t length = strspn(text, alphabet);
    struct buffer bytes = {0};
    if (text[length + strspn(text + length, "=")])
        return bytes;
    for (unsigned i = 0, bits = 0, count = 0; i < length; i++) {
        bits = (bits << 6 | (unsigned)(strchr(alphabet, text[i]) - alphabet)) & 0xffff;
        if ((count += 6) >= 8)
            buffer_add(arena, &bytes, &(uint8_t){(uint8_t)(bits >> (count -= 8))}, 1);
    }
    return bytes;
}

/* Returns a field's new value: `text` itself if it has no placeholder, or NULL if it grows too
 * long. */
static const char *substitute(struct arena *arena, const char *text, const char *placeholder,
                              const char *value)
{
    struct buffer content = {0};
    if (strncasecmp(text, "Basic ", strlen("Basic ")) == 0)
        content = decode_base64(arena, text_trim(arena, text + strlen("Basic ")));
    bool encoded = content.data != NULL;
    if (!encoded)
        buffer_add(arena, &content, text, strlen(text));
    if (!memmem(content.data, content.length, placeholder, strlen(placeholder)))
        return text;
    replacements one = {.items = &(struct replacement){placeholder, value}, .count = 1};
    content = secret_replace(arena, content, &one, MAX_HEAD_BYTES);
    if (!content.data || !encoded)
        return content.data;
    return text_format(arena, "Basic %s", text_base64(arena, content.data, content.length));
}

static bool stays_on_loopback(const struct network_plan *plan, const struct endpoint *target)
{
    bool loopback = endpoint_is_loopback(target) || text_equal(target->host, "localhost");
    return loopback && !upstream_for(plan, target, false) && !upstream_for(plan, target, true);
}

static const char *insert_secret(struct arena *arena, const struct network_plan *plan,
                                 const struct secret_rule *secret, const char *value,
                                 struct http_request *request)
{
    size_t total = 0;
    vec_each (field, &request->fields) {
        if (strcasecmp(field->name, secret->header) != 0)
            continue;
        const char *changed = substitute(arena, field->value, secret->placeholder, value);
        if (changed != field->value && !request->tls && !stays_on_loopback(plan, &request->target))
            return text_format(arena, "the secret %s is sent only over TLS; use https",
                               secret->name);
        if (!changed || (total += strlen(changed)) > 2 * (size_t)MAX_HEAD_BYTES)
            return text_format(arena, "its %s field is too long with the secret", secret->header);
        field->value = changed;
    }
    return NULL;
}

static struct access_refusal blocked(struct arena *arena, const struct http_request *request,
                                     const char *cause)
{
    size_t length = strcspn(request->path, "?");
    return (struct access_refusal){text_format(arena, "blocked %.20s %s%.*s%s", request->method,
                                               endpoint_text(arena, &request->target, 0),
                                               (int)smaller((int64_t)length, MAX_QUOTED_PATH),
                                               request->path, cause),
                                   NULL};
}

/* The command chose the method and the path, so they are offered as a policy line only if they have
 * no character with a meaning there. */
static struct access_refusal not_allowed(struct arena *arena, const struct http_request *request)
{
    const char *path = text_slice(arena, request->path, strcspn(request->path, "?"));
    const char *item = text_format(arena, "%s %s%s", request->method,
                                   endpoint_text(arena, &request->target, 0), path);
    struct request_rule rule;
    if (strlen(item) > MAX_HOST_LENGTH || path[strspn(path, LETTERS_AND_DIGITS "-._~/%@+=:")] ||
        !request_rule_parse(arena, item, &rule, &(struct error){0}) ||
        !text_equal(rule.method, request->method) || text_equal(rule.method, "*"))
        return blocked(arena, request, ", which no allow_request matches");
    const char *allow = text_format(arena, "allow_request = %s", item);
    return (struct access_refusal){
        blocked(arena, request, text_format(arena, "; to allow it, add %s", allow)).reason, allow};
}

struct access_refusal inspect_request(struct arena *arena, const struct network_plan *plan,
                                      const strings *values, struct http_request *request)
{
    const char *problem = check_host_field(arena, request);
    if (!problem && access_is_requests_only(plan, &request->target)) {
        const char *path = request_normalize(arena, request->path);
        problem = path ? find_ambiguity(arena, request) : "servers can read its path differently";
        request->path = path ? path : request->path;
        /* A server that answers without reading the whole body would parse the rest as its next
         * request, which no rule has checked. After "Connection: close" it parses none. */
        request->closes_server = request->body.state != BODY_DONE;
        if (!problem && !request_is_allowed(arena, plan, &request->target, request->method, path))
            return not_allowed(arena, request);
    }
    for (size_t i = 0; !problem && i < plan->secrets.count; i++)
        if (access_rule_allows(&plan->secrets.items[i].host, &request->target))
            problem =
                insert_secret(arena, plan, &plan->secrets.items[i], values->items[i], request);
    if (problem)
        return blocked(arena, request, text_format(arena, ": %s", problem));
    request->upgrade = request->in_tunnel ? requested_upgrade(request) : NULL;
    return (struct access_refusal){0};
}

const char *inspect_unreplaced(struct arena *arena, const struct network_plan *plan,
                               const struct http_request *request)
{
    vec_each (secret, &plan->secrets) {
        if (!access_rule_allows(&secret->host, &request->target))
            continue;
        /* The command chose the field's name, so only a plain one is offered in a policy line. */
        vec_each (field, &request->fields)
            if (strstr(field->value, secret->placeholder) &&
                strlen(field->name) <= MAX_QUOTED_FIELD &&
                !field->name[strspn(field->name, LETTERS_AND_DIGITS "-_")])
                return text_format(arena,
                                   "the placeholder of %s was sent unreplaced in the %s field; to "
                                   "send the value there, add secret = %s@%s/%s",
                                   secret->name, field->name, secret->name,
                                   endpoint_text(arena, &request->target, 0), field->name);
    }
    return NULL;
}
