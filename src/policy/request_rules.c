/* Parses `secret` and `allow_request`, and matches requests; see request_rules.h. */
#include "policy/request_rules.h"

#include "policy/network_decision.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

enum {
    MAX_DECODINGS = 4 /* how many times a path may have been percent-encoded */
};

/* The gateway rewrites or removes these fields, so they cannot carry a secret. */
static bool is_framing_field(const char *name)
{
    static const char *const names[] = {
        "Connection",          "Content-Length",   "Host", "Keep-Alive",        "Upgrade",
        "Proxy-Authorization", "Proxy-Connection", "TE",   "Transfer-Encoding",
    };
    for (size_t i = 0; i < COUNT(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

/* No error quotes the text before the @, where a user may have put the secret's value. */
bool secret_rule_parse(struct arena *arena, const char *item, struct secret_rule *rule,
                       struct error *error)
{
    const char *at = strrchr(item, '@');
    *rule = (struct secret_rule){
        .name = text_trim(arena, text_slice(arena, item, at ? (size_t)(at - item) : 0))};
    if (!at || !text_consists_of(rule->name, LETTERS DIGITS "_") ||
        isdigit((unsigned char)*rule->name))
        return fail(error, "write the name of a variable, not its value, then @ and a host, as in "
                           "TOKEN@example.org");
    const char *place = text_trim(arena, at + 1);
    size_t length = strstr(place, "://") ? strlen(place) : strcspn(place, "/");
    if (!network_parse_host(arena, text_slice(arena, place, length), &rule->host, error))
        return false;
    if (rule->host.kind != RULE_NAME && rule->host.kind != RULE_CIDR)
        return fail(error, "\"%s\" has a wildcard; name each host that may get %s", rule->host.text,
                    rule->name);
    rule->host.port = rule->host.port ? rule->host.port : HTTPS_PORT;
    rule->header = place[length] ? place + length + 1 : "Authorization";
    if (!text_consists_of(rule->header, LETTERS DIGITS "-_") ||
        !isalpha((unsigned char)*rule->header) || is_framing_field(rule->header))
        return fail(error,
                    "\"%s\" is not a header that can carry a secret; write it as in "
                    "%s@%s/X-Api-Key",
                    rule->header, rule->name, rule->host.text);
    return true;
}

/* The byte that a %XX at `at` stands for, or -1. */
static int escaped_byte(const char *at)
{
    if (*at != '%' || !isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
        return -1;
    return (int)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16);
}

/* Decodes the unreserved characters, and writes the other escapes in upper case. */
static bool normalize_escapes(char *path)
{
    char *out = path;
    for (const char *at = path; *at; at++) {
        int byte = escaped_byte(at);
        if (byte < 0 && *at == '%')
            return false;
        if (byte < 0) {
            *out++ = *at;
        } else if (byte > 0 && strchr(LETTERS DIGITS "-._~", byte)) {
            *out++ = (char)byte;
            at += 2;
        } else {
            *out++ = *at++;
            *out++ = (char)toupper((unsigned char)*at++);
            *out++ = (char)toupper((unsigned char)*at);
        }
    }
    *out = '\0';
    return true;
}

static const char *remove_dot_segments(struct arena *arena, const char *path)
{
    strings segments = text_split(arena, path, "/");
    strings kept = {0};
    vec_each (segment, &segments)
        if (text_equal(*segment, ".."))
            kept.count -= kept.count > 0;
        else if (!text_equal(*segment, "."))
            vec_push(arena, &kept, *segment);
    bool directory = text_ends(path, "/") || text_ends(path, "/.") || text_ends(path, "/..");
    return text_format(arena, "/%s%s", text_join(arena, &kept, "/"),
                       directory && kept.count > 0 ? "/" : "");
}

/* Decodes every escape. Returns false for a control character, or the first byte of an overlong
 * UTF-8 sequence, which some servers read as a dot or a slash. */
static bool decode(char *path)
{
    char *out = path;
    for (const char *at = path; *at; at++) {
        int byte = escaped_byte(at);
        at += byte < 0 ? 0 : 2;
        byte = byte < 0 ? (unsigned char)*at : byte;
        if (iscntrl(byte) || byte == 0xc0 || byte == 0xc1)
            return false;
        *out++ = (char)byte;
    }
    *out = '\0';
    return true;
}

/* Whether a server would find a ".." segment if it decoded the path several times, took a
 * backslash for a slash, or dropped a segment's parameters or trailing spaces. */
static bool hides_dot_segment(struct arena *arena, const char *path)
{
    char *decoded = text_copy(arena, path);
    size_t length = SIZE_MAX;
    for (int round = 0; strlen(decoded) < length; round++) {
        length = strlen(decoded);
        if (round > MAX_DECODINGS || !decode(decoded))
            return true;
    }
    strings segments = text_split(arena, decoded, "/\\");
    vec_each (segment, &segments)
        if (text_starts(*segment, "..") && strchr(" ;?#", (*segment)[2]))
            return true;
    return strstr(decoded, "%u") || strstr(decoded, "%U");
}

const char *request_normalize(struct arena *arena, const char *target)
{
    size_t length = strcspn(target, "?");
    char *escaped = text_slice(arena, target, length);
    if (*target != '/' || strchr(target, '#') || !normalize_escapes(escaped))
        return NULL;
    const char *path = remove_dot_segments(arena, escaped);
    return hides_dot_segment(arena, path) ? NULL
                                          : text_format(arena, "%s%s", path, target + length);
}

/* Makes a pattern for fnmatch(3) in which only * is special. */
static const char *glob_of(struct arena *arena, const char *text, size_t length)
{
    struct buffer glob = {0};
    buffer_add(arena, &glob, "", 0);
    for (size_t i = 0; i < length; i++)
        buffer_format(arena, &glob, "%s%c", strchr("\\[?", text[i]) ? "\\" : "", text[i]);
    return glob.data;
}

static bool parse_pattern(struct arena *arena, const char *written, struct request_rule *rule,
                          struct error *error)
{
    for (const char *at = written; *at; at++)
        if (*at < '!' || *at > '~' || *at == '"')
            return fail(error, "%s has a character that a URL cannot; percent-encode it", written);
    const char *pattern = request_normalize(arena, written);
    if (!pattern || strstr(written, "/../") || text_ends(written, "/.."))
        return fail(error, "\"%s\" is not a plain path; leave out .., # and stray %% signs",
                    written);
    size_t length = strcspn(pattern, "?");
    const char *query = pattern[length] ? pattern + length + 1 : "*";
    rule->path = glob_of(arena, pattern, length);
    rule->query = glob_of(arena, query, strlen(query));
    return true;
}

bool request_rule_parse(struct arena *arena, const char *item, struct request_rule *rule,
                        struct error *error)
{
    strings words = text_split(arena, item, " \t");
    if (words.count != 2 ||
        !(text_equal(words.items[0], "*") || text_consists_of(words.items[0], LETTERS "-")))
        return fail(
            error, "\"%s\" is not METHOD HOST/PATH; write one method or *, as in GET example.org/*",
            item);
    char *method = text_copy(arena, words.items[0]);
    for (char *at = method; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    if (text_equal(method, "CONNECT") || text_equal(method, "TRACE"))
        return fail(error, "the proxy forwards no %s request; for a tunnel, use allow_host",
                    method);
    *rule = (struct request_rule){.method = method};

    const char *place = words.items[1];
    size_t length = strcspn(place, "/");
    if (text_starts(place + length, "//") && length > 0 && place[length - 1] == ':')
        return fail(error, "\"%s\" is a URL; write it without the scheme, as %s %s", place, method,
                    place + length + 2);
    if (!place[length])
        return fail(error, "\"%s\" has no path; for every path, write %s %s/*", item, method,
                    place);
    return network_parse_host(arena, text_slice(arena, place, length), &rule->host, error) &&
           parse_pattern(arena, place + length, rule, error);
}

bool request_is_allowed(struct arena *arena, const struct network_plan *plan,
                        const struct endpoint *target, const char *method, const char *path)
{
    size_t length = strcspn(path, "?");
    const char *query = path + length + (path[length] == '?');
    path = text_slice(arena, path, length);
    vec_each (rule, &plan->requests)
        if (access_rule_allows(&rule->host, target) &&
            (text_equal(rule->method, "*") || text_equal(rule->method, method)) &&
            fnmatch(rule->path, path, 0) == 0 && fnmatch(rule->query, query, 0) == 0)
            return true;
    return false;
}
