/* Parses single items of the [network] section; see network_rules.h. */
#include "policy/network_rules.h"

#include "base/text.h"

#include <string.h>

bool network_parse_port(const char *item, uint16_t *port, struct error *error)
{
    return port_parse(item, strlen(item), port) ||
           fail(error, "\"%s\" is not a port; write a number from 1 to 65535", item);
}

bool network_parse_publish(const char *item, struct published_port *ports, struct error *error)
{
    size_t length = strcspn(item, ":");
    const char *inside = item[length] ? item + length + 1 : item;
    if (port_parse(item, length, &ports->host) &&
        port_parse(inside, strlen(inside), &ports->inside))
        return true;
    return fail(error, "\"%s\" is not PORT or HOSTPORT:PORT; write numbers from 1 to 65535", item);
}

bool network_parse_listener(struct arena *arena, const char *item, struct passed_listener *listener,
                            struct error *error)
{
    const char *equals = strchr(item, '=');
    if (!equals || !*text_trim(arena, equals + 1))
        return fail(error, "\"%s\" names no socket; write ADDR=SOCKET, as in 127.0.0.1:80=app.sock",
                    item);
    listener->socket = text_trim(arena, equals + 1);

    const char *written = text_trim(arena, text_slice(arena, item, (size_t)(equals - item)));
    const char *address = written;
    if (written[0] == ':')
        address = text_format(arena, "0.0.0.0%s", written);
    else if (!strchr(written, ':'))
        address = text_format(arena, "127.0.0.1:%s", written);
    bool valid = endpoint_parse(address, strlen(address), 0, &listener->address);
    if (valid && text_equal(listener->address.host, "localhost"))
        listener->address = endpoint_loopback(AF_INET, listener->address.port);
    return (valid && listener->address.numeric) ||
           fail(error, "cannot listen on \"%s\"; write an address and a port, as in 127.0.0.1:80",
                written);
}

/* The parts of HOST[/BITS][:PORT]. An IPv6 HOST or HOST/BITS may be in brackets. */
struct rule_parts {
    char *host;
    char *bits;
    char *port;
};

static struct rule_parts split_rule(char *text)
{
    struct rule_parts parts = {.host = text};
    char *colon = strrchr(text, ':');
    char *after_host = strpbrk(text, "]/");
    if (colon && (after_host ? colon > after_host : colon == strchr(text, ':'))) {
        *colon = '\0';
        parts.port = colon + 1;
    }
    char *bracket = strchr(text, ']');
    if (text[0] == '[' && strchr(text, ':') && bracket && (!bracket[1] || bracket[1] == '/')) {
        memmove(bracket, bracket + 1, strlen(bracket));
        parts.host++;
    }
    char *slash = strchr(text, '/');
    if (slash) {
        *slash = '\0';
        parts.bits = slash + 1;
    }
    return parts;
}

static bool explain_bad_host(const char *item, const char *host, struct error *error)
{
    for (const char *at = host; *at; at++)
        if ((unsigned char)*at >= 0x80)
            return fail(error, "\"%s\" is not ASCII; write the name in its xn-- form", item);
    if (host[0] == '.' && host[1] != '\0' && host[1] != '.')
        return fail(error, "\"%s\" starts with a dot; for the names beneath it, write *%s", item,
                    item);
    if (strchr(host, '*'))
        return fail(error, "\"%s\" has a misplaced *; write it as in *.example.org", item);
    if (strpbrk(host, " \t,"))
        return fail(error, "\"%s\" looks like several hosts; give each as an item of its own",
                    item);
    return fail(error,
                "\"%s\" is not a host; write a name, *.name, an address or a CIDR block, each "
                "with an optional :port",
                item);
}

static bool parse_cidr(const struct rule_parts *parts, const struct endpoint *host,
                       struct host_rule *rule, struct error *error)
{
    /* Refuse forms such as 010.0.0.1 and 10.1, which people and programs interpret differently. */
    bool v4 = !strchr(parts->host, ':');
    if (v4 && !text_equal(parts->host, host->host))
        return fail(error, "\"%s\" is an unclear address; write four decimal numbers, as in %s",
                    rule->text, host->host);

    unsigned offset = v4 ? IPV4_OFFSET_BITS : 0;
    unsigned min_bits = endpoint_family(host) == AF_INET ? IPV4_OFFSET_BITS - offset : 0;
    unsigned max_bits = ADDRESS_BITS - offset;
    uint64_t bits = max_bits;
    if (parts->bits &&
        (!number_parse(parts->bits, strlen(parts->bits), max_bits, &bits) || bits < min_bits))
        return fail(error, "\"%s\" has a bad prefix length; write a number from %u to %u",
                    rule->text, min_bits, max_bits);
    rule->kind = RULE_CIDR;
    rule->cidr = (struct cidr){host->address, offset + (unsigned)bits};
    return true;
}

bool network_parse_host(struct arena *arena, const char *item, struct host_rule *rule,
                        struct error *error)
{
    *rule = (struct host_rule){.text = text_copy(arena, item)};
    const char *scheme_end = strstr(item, "://");
    if (scheme_end)
        return fail(error, "\"%s\" is a URL; write only its host, %.*s", item,
                    (int)strcspn(scheme_end + 3, "/?#"), scheme_end + 3);

    struct rule_parts parts = split_rule(text_copy(arena, item));
    if (parts.port && !port_parse(parts.port, strlen(parts.port), &rule->port))
        return fail(error, "\"%s\" has a bad port; write a number from 1 to 65535", item);
    if (text_equal(parts.host, "*") && !parts.bits) {
        rule->kind = RULE_ANY;
        return true;
    }

    bool subdomains = text_starts(parts.host, "*.");
    const char *name = subdomains ? parts.host + 2 : parts.host;
    struct endpoint host;
    if (!endpoint_parse_host(name, strlen(name), &host) || (subdomains && host.numeric))
        return explain_bad_host(item, parts.host, error);
    if (host.numeric)
        return parse_cidr(&parts, &host, rule, error);
    if (parts.bits)
        return fail(error, "\"%s\" has a path, and rules cover whole hosts; write %s", item,
                    parts.host);
    rule->kind = subdomains ? RULE_SUBDOMAINS : RULE_NAME;
    rule->name = text_copy(arena, host.host);
    return true;
}
