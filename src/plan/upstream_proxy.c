/* Reads and selects the upstream proxy; see upstream_proxy.h. */
#include "plan/upstream_proxy.h"

#include "base/text.h"
#include "policy/network_decision.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Returns the value of the first of `names` that is set and not empty, and stores its name in
 * `name`. */
static const char *first_set(char *const *environment, const char *const *names, const char **name)
{
    for (; *names; names++) {
        size_t length = strlen(*names);
        for (char *const *entry = environment; *entry; entry++)
            if (text_starts(*entry, *names) && (*entry)[length] == '=' && (*entry)[length + 1]) {
                *name = *names;
                return *entry + length + 1;
            }
    }
    return NULL;
}

static struct buffer percent_decoded(struct arena *arena, const char *text)
{
    struct buffer decoded = {0};
    for (; *text; text++) {
        char byte = *text;
        if (byte == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
            byte = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
        buffer_add(arena, &decoded, &byte, 1);
    }
    return decoded;
}

static const char *authorization(struct arena *arena, const char *user)
{
    struct buffer pair =
        percent_decoded(arena, strchr(user, ':') ? user : text_format(arena, "%s:", user));
    return text_format(arena, "Proxy-Authorization: Basic %s\r\n",
                       text_base64(arena, pair.data, pair.length));
}

static bool read_proxy(struct arena *arena, char *const *environment, const char *const *names,
                       struct upstream *upstream, struct error *error)
{
    const char *url = first_set(environment, names, &upstream->variable);
    if (!url)
        return true;
    url = text_trim(arena, url);
    if (strncasecmp(url, "http://", strlen("http://")) == 0)
        url += strlen("http://");
    else if (strstr(url, "://"))
        return fail(error,
                    "%s names a kind of proxy that sbx cannot go through; set it to an http:// "
                    "proxy, or unset it",
                    upstream->variable);

    const char *at = strrchr(url, '@');
    const char *host = at ? at + 1 : url;
    upstream->authorization =
        at ? authorization(arena, text_slice(arena, url, (size_t)(at - url))) : "";
    return endpoint_parse(host, strcspn(host, "/"), HTTP_PORT, &upstream->endpoint) ||
           fail(error, "%s is not a proxy's URL; write http://[USER:PASSWORD@]HOST:PORT",
                upstream->variable);
}

/* As in curl, a name in NO_PROXY also matches its subdomains, and invalid items are ignored.
 * Ignoring one grants no access: the list only selects the route to a target that is already
 * allowed. */
static void parse_no_proxy(struct arena *arena, const char *list, host_rules *direct)
{
    strings items = text_split(arena, list, ", \t");
    vec_each (item, &items) {
        struct error ignored = {0};
        struct host_rule rule;
        if (!network_parse_host(arena, *item + (**item == '.'), &rule, &ignored))
            continue;
        vec_push(arena, direct, rule);
        if (rule.kind == RULE_NAME) {
            rule.kind = RULE_SUBDOMAINS;
            vec_push(arena, direct, rule);
        }
    }
}

bool upstream_read(struct arena *arena, struct network_plan *plan, char *const *environment,
                   struct error *error)
{
    static const char *const plain[] = {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY", NULL};
    static const char *const tunnel[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
                                         NULL};
    static const char *const direct[] = {"no_proxy", "NO_PROXY", NULL};
    const char *name = NULL;
    const char *list = first_set(environment, direct, &name);
    /* Never send loopback targets upstream: a rule means this machine's loopback, not the
     * proxy's. */
    parse_no_proxy(arena, "localhost,127.0.0.0/8,::1", &plan->direct);
    parse_no_proxy(arena, list ? list : "", &plan->direct);
    return read_proxy(arena, environment, plain, &plan->plain, error) &&
           read_proxy(arena, environment, tunnel, &plan->tunnel, error);
}

const struct upstream *upstream_for(const struct network_plan *plan, const struct endpoint *target,
                                    bool tunnel)
{
    const struct upstream *upstream = tunnel ? &plan->tunnel : &plan->plain;
    return upstream->variable && !access_find_rule(&plan->direct, target) ? upstream : NULL;
}
