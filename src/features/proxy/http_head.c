/* Parses and formats the heads of HTTP/1 messages; see http_head.h. */
#include "features/proxy/http_head.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

size_t http_head_length(const char *bytes, size_t length, size_t searched)
{
    for (size_t i = searched ? searched : 1; i < length; i++)
        if (bytes[i] == '\n' &&
            (bytes[i - 1] == '\n' || (i > 1 && bytes[i - 1] == '\r' && bytes[i - 2] == '\n')))
            return i + 1;
    return 0;
}

bool http_is_token_byte(unsigned char byte)
{
    return isalnum(byte) || (byte && strchr("!#$%&'*+-.^_`|~", byte));
}

static bool is_token(const char *text)
{
    const char *at = text;
    while (http_is_token_byte((unsigned char)*at))
        at++;
    return *text && !*at;
}

static bool is_version(const char *text)
{
    return text_equal(text, "HTTP/1.1") || text_equal(text, "HTTP/1.0");
}

static bool is_named(const struct field *field, const char *name)
{
    return strcasecmp(field->name, name) == 0;
}

/* Terminates `text` at its first `separator`. Returns the rest, or NULL if there is no
 * separator. */
static char *split_at(char *text, char separator)
{
    char *at = strchr(text, separator);
    if (!at)
        return NULL;
    *at = '\0';
    return at + 1;
}

/* Overwrites with spaces each line break that a space or a tab follows, except the first. */
static char *unfold(char *head)
{
    char *first = strchr(head, '\n');
    for (char *at = first; at && (at = strchr(at + 1, '\n'));)
        if (at[1] == ' ' || at[1] == '\t')
            at[0] = at[-(at[-1] == '\r')] = ' ';
    return head;
}

/* RFC 9112 section 5 has a proxy repair folded lines and spaces before a colon in a response, and
 * reject them in a request. */
static const char *split_head(struct arena *arena, const char *head, size_t length, bool repair,
                              char **first_line, fields *list)
{
    for (size_t i = 0; i < length; i++) {
        bool ends_line =
            head[i] == '\n' || (head[i] == '\r' && i + 1 < length && head[i + 1] == '\n');
        if (iscntrl((unsigned char)head[i]) && head[i] != '\t' && !ends_line)
            return "its head holds a control character";
    }
    char *text = text_slice(arena, head, length);
    strings lines = text_split(arena, repair ? unfold(text) : text, "\r\n");
    if (lines.count == 0)
        return "its head is empty";
    _Static_assert(MAX_HTTP_FIELDS == 256, "the message below states it");
    if (lines.count > 1 + MAX_HTTP_FIELDS)
        return "its head has more than the limit of 256 fields";
    *first_line = text_copy(arena, lines.items[0]);
    for (size_t i = 1; i < lines.count; i++) {
        char *name = text_copy(arena, lines.items[i]);
        const char *value = split_at(name, ':');
        size_t blanks = strcspn(name, " \t");
        if (repair && name[blanks + strspn(name + blanks, " \t")] == '\0')
            name[blanks] = '\0';
        if (!value || !is_token(name))
            return "a line of its head is not NAME: VALUE";
        fields_add(arena, list, name, text_trim(arena, value));
    }
    return NULL;
}

static const char ambiguous[] = "Content-Length and Transfer-Encoding leave its length unclear";

/* Leaves `body` unchanged if there is neither a Content-Length nor a Transfer-Encoding. */
static const char *read_request_framing(const fields *list, struct http_body *body)
{
    bool has_length = false;
    bool chunked = false;
    vec_each (field, list) {
        uint64_t length = 0;
        if (is_named(field, "Transfer-Encoding")) {
            if (chunked || has_length || strcasecmp(field->value, "chunked") != 0)
                return ambiguous;
            chunked = true;
            *body = (struct http_body){.state = BODY_CHUNKED};
        } else if (is_named(field, "Content-Length")) {
            if (chunked || !number_parse(field->value, strlen(field->value), INT64_MAX, &length) ||
                (has_length && length != body->remaining))
                return ambiguous;
            has_length = true;
            *body = (struct http_body){length ? BODY_FIXED_LENGTH : BODY_DONE, length};
        }
    }
    return NULL;
}

/* Returns the items of all the fields called `name`. */
static strings list_items(struct arena *arena, const fields *list, const char *name)
{
    struct buffer all = {0};
    vec_each (field, list)
        if (is_named(field, name))
            buffer_format(arena, &all, "%s,", *field->value ? field->value : "(empty)");
    return text_split(arena, all.data ? all.data : "", ", \t");
}

/* As RFC 9112 section 6.3 says, Transfer-Encoding overrides Content-Length, and equal lengths count
 * as one. The fields are rewritten to match, so the client cannot frame the body differently. */
static const char *read_response_framing(struct arena *arena, struct http_response *response)
{
    strings codings = list_items(arena, &response->fields, "Transfer-Encoding");
    strings lengths = list_items(arena, &response->fields, "Content-Length");
    fields kept = {0};
    vec_each (field, &response->fields)
        if (!is_named(field, "Content-Length") && !is_named(field, "Transfer-Encoding"))
            vec_push(arena, &kept, *field);
    response->fields = kept;
    response->body.state = BODY_UNTIL_CLOSE;
    if (codings.count > 0) {
        if (strcasecmp(codings.items[codings.count - 1], "chunked") == 0)
            response->body.state = BODY_CHUNKED;
        response->last |= lengths.count > 0;
        fields_add(arena, &response->fields, "Transfer-Encoding", text_join(arena, &codings, ", "));
        return NULL;
    }
    for (size_t i = 0; i < lengths.count; i++) {
        uint64_t length = 0;
        if (!number_parse(lengths.items[i], strlen(lengths.items[i]), INT64_MAX, &length) ||
            (i > 0 && length != response->body.remaining))
            return ambiguous;
        response->body = (struct http_body){length ? BODY_FIXED_LENGTH : BODY_DONE, length};
    }
    if (lengths.count > 0)
        fields_add(arena, &response->fields, "Content-Length", lengths.items[0]);
    return NULL;
}

/* Returns the fields that are always hop-by-hop, and the options that Connection lists. */
static strings connection_options(struct arena *arena, const fields *list)
{
    struct buffer all = {0};
    buffer_format(arena, &all,
                  "Connection,Host,Keep-Alive,Proxy-Authenticate,Proxy-Authorization,"
                  "Proxy-Connection,TE,Upgrade,");
    vec_each (field, list)
        if (is_named(field, "Connection") || is_named(field, "Proxy-Connection"))
            buffer_format(arena, &all, "%s,", field->value);
    return text_split(arena, all.data, ", \t");
}

static bool has_option(const strings *options, const char *name)
{
    vec_each (option, options)
        if (strcasecmp(*option, name) == 0)
            return true;
    return false;
}

static const char *read_url(struct arena *arena, char *url, struct http_request *request)
{
    static const char only_http[] = "a proxy takes an http:// URL, or CONNECT for anything else";
    bool https = strncasecmp(url, "https://", strlen("https://")) == 0;
    if (!https && strncasecmp(url, "http://", strlen("http://")) != 0)
        return only_http;
    char *authority = strchr(url, '/') + strlen("//");
    split_at(authority, '#');
    size_t length = strcspn(authority, "/?");
    if (!endpoint_parse(authority, length, https ? HTTPS_PORT : HTTP_PORT, &request->target))
        return "its URL has no valid host and port";
    request->tls = https;
    if (https)
        return only_http;
    request->path =
        text_format(arena, "%s%s", authority[length] == '/' ? "" : "/", authority + length);
    return NULL;
}

static const char *read_path(const char *path, struct http_request *request)
{
    request->path = path;
    return *path == '/' ? NULL : "its target does not start with /";
}

static const char *parse_request(struct arena *arena, const char *head, size_t length,
                                 struct http_request *request)
{
    char *method = NULL;
    const char *problem = split_head(arena, head, length, false, &method, &request->fields);
    if (problem)
        return problem;
    char *target = split_at(method, ' ');
    request->method = method;
    request->version = target ? split_at(target, ' ') : NULL;
    if (!request->version || !is_token(method) || strchr(target, '\t') ||
        !is_version(request->version))
        return "its first line is not METHOD TARGET HTTP/1.1";

    request->tunnel = text_equal(method, "CONNECT");
    if (request->in_tunnel && strcasecmp(method, "CONNECT") == 0)
        return "CONNECT is not served inside a tunnel";
    if (request->tunnel)
        return endpoint_parse(target, strlen(target), 0, &request->target)
                   ? NULL
                   : "CONNECT takes a valid HOST:PORT";
    /* An upstream proxy would echo the request, with the caller's credentials in it. */
    if (strcasecmp(method, "TRACE") == 0)
        return "TRACE is not served";

    strings options = connection_options(arena, &request->fields);
    bool http10 = text_equal(request->version, "HTTP/1.0");
    request->last = http10 || has_option(&options, "close");
    problem = read_request_framing(&request->fields, &request->body);
    if (!problem && http10 && request->body.state == BODY_CHUNKED)
        problem = "HTTP/1.0 has no chunks";
    if (problem)
        return problem;
    return request->in_tunnel ? read_path(target, request) : read_url(arena, target, request);
}

const char *http_parse_request(struct arena *arena, const char *head, size_t length,
                               struct http_request *request)
{
    *request = (struct http_request){0};
    return parse_request(arena, head, length, request);
}

const char *http_parse_tunnelled(struct arena *arena, const char *head, size_t length,
                                 const struct endpoint *target, struct http_request *request)
{
    *request = (struct http_request){.target = *target, .in_tunnel = true};
    return parse_request(arena, head, length, request);
}

const char *http_parse_response(struct arena *arena, const char *head, size_t length,
                                const char *method, struct http_response *response)
{
    *response = (struct http_response){0};
    char *version = NULL;
    const char *problem = split_head(arena, head, length, true, &version, &response->fields);
    if (problem)
        return problem;
    char *code = split_at(version, ' ');
    const char *reason = code ? split_at(code, ' ') : NULL;
    uint64_t status = 0;
    if (!code || !is_version(version) || !number_parse(code, strlen(code), 999, &status) ||
        status < 100)
        return "its first line is not HTTP/1.1 STATUS REASON";
    response->status = (unsigned)status;
    response->reason = reason ? reason : "";
    strings options = connection_options(arena, &response->fields);
    response->last = text_equal(version, "HTTP/1.0") || has_option(&options, "close");

    if (status < HTTP_OK || status == HTTP_NO_CONTENT || status == HTTP_NOT_MODIFIED ||
        text_equal(method, "HEAD") || text_equal(method, "CONNECT"))
        return NULL;
    return read_response_framing(arena, response);
}

static bool is_hop_by_hop(const struct field *field, const strings *options)
{
    /* The body is forwarded unchanged, so keep its framing fields even if Connection lists them. */
    return has_option(options, field->name) && !is_named(field, "Content-Length") &&
           !is_named(field, "Transfer-Encoding");
}

static const char *end_head(struct arena *arena, struct buffer *head, const fields *list, bool last)
{
    strings options = connection_options(arena, list);
    vec_each (field, list)
        if (!is_hop_by_hop(field, &options))
            buffer_format(arena, head, "%s: %s\r\n", field->name, field->value);
    buffer_format(arena, head, "%s\r\n", last ? "Connection: close\r\n" : "");
    return head->data;
}

static void add_upgrade(struct arena *arena, struct buffer *head, const char *protocol)
{
    buffer_format(arena, head, "Upgrade: %s\r\nConnection: Upgrade\r\n", protocol);
}

const char *http_format_request(struct arena *arena, const struct http_request *request,
                                const struct upstream *upstream)
{
    const char *host =
        endpoint_text(arena, &request->target, request->tls ? HTTPS_PORT : HTTP_PORT);
    struct buffer head = {0};
    buffer_format(arena, &head, "%s %s%s%s %s\r\nHost: %s\r\n%s", request->method,
                  upstream ? "http://" : "", upstream ? host : "", request->path, request->version,
                  host, upstream ? upstream->authorization : "");
    if (request->upgrade)
        add_upgrade(arena, &head, request->upgrade);
    return end_head(arena, &head, &request->fields, !request->in_tunnel || request->closes_server);
}

const char *http_format_connect(struct arena *arena, const struct endpoint *target,
                                const struct upstream *upstream)
{
    const char *host = endpoint_text(arena, target, 0);
    return text_format(arena, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", host, host,
                       upstream->authorization);
}

const char *http_format_response(struct arena *arena, const struct http_response *response,
                                 bool last)
{
    struct buffer head = {0};
    buffer_format(arena, &head, "HTTP/1.1 %u %s\r\n", response->status, response->reason);
    vec_each (field, &response->fields)
        if (response->status == HTTP_SWITCHING_PROTOCOLS && is_named(field, "Upgrade"))
            add_upgrade(arena, &head, field->value);
    return end_head(arena, &head, &response->fields, last);
}

static const char *reason_for(enum http_status status)
{
    switch (status) {
    case HTTP_BAD_REQUEST:
        return "Bad Request";
    case HTTP_FORBIDDEN:
        return "Forbidden";
    case HTTP_REQUEST_TIMEOUT:
        return "Request Timeout";
    case HTTP_HEAD_TOO_LARGE:
        return "Request Header Fields Too Large";
    case HTTP_UNAVAILABLE:
        return "Service Unavailable";
    case HTTP_GATEWAY_TIMEOUT:
        return "Gateway Timeout";
    default:
        return "Bad Gateway";
    }
}

const char *http_format_error(struct arena *arena, enum http_status status, const char *message)
{
    const char *body = text_format(arena, "sbx: %s\n", message);
    return text_format(arena,
                       "HTTP/1.1 %u %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                       "Connection: close\r\n\r\n%s",
                       (unsigned)status, reason_for(status), strlen(body), body);
}
