/* Completes a network plan, and builds the proxy variables for it; see network_rules.h. */
#include "base/text.h"
#include "plan/upstream_proxy.h"
#include "policy/network_decision.h"
#include "policy/network_rules.h"

#include <string.h>

/* Below the kernel's ephemeral port range, and not used by a well-known service. */
enum {
    FIRST_PROXY_PORT = 31280
};

/* How the plan uses one port number. */
struct port_use {
    uint16_t published_to; /* as a host port: the sandbox port that it forwards to */
    bool allowed;          /* as a sandbox port, like `in_use`: listed in allow_port */
    bool in_use;
};

static bool check_ports(struct network_plan *plan, struct port_use *uses, struct error *error)
{
    size_t kept = 0;
    vec_each (port, &plan->ports) {
        if (!uses[*port].allowed)
            plan->ports.items[kept++] = *port;
        uses[*port].allowed = uses[*port].in_use = true;
    }
    plan->ports.count = kept;

    kept = 0;
    vec_each (ports, &plan->published) {
        uint16_t earlier = uses[ports->host].published_to;
        if (uses[ports->inside].allowed)
            return fail(error,
                        "port %u is in both allow_port and publish, but inside it can lead "
                        "only one way; remove one",
                        ports->inside);
        if (earlier && earlier != ports->inside)
            return fail(error, "publish leads host port %u to both %u and %u; change one",
                        ports->host, earlier, ports->inside);
        uses[ports->host].published_to = ports->inside;
        uses[ports->inside].in_use = true;
        if (!earlier)
            plan->published.items[kept++] = *ports;
    }
    plan->published.count = kept;

    vec_each (listener, &plan->listeners) {
        uint16_t port = listener->address.port;
        if (uses[port].allowed)
            return fail(error, "port %u is in both allow_port and pass_listener; remove one", port);
        uses[port].in_use = true;
    }
    return true;
}

bool network_needs_gateway(const struct network_plan *plan)
{
    return plan->proxy || plan->ports.count || plan->published.count || plan->listeners.count;
}

bool network_complete(struct arena *arena, struct network_plan *plan, char *const *environment,
                      struct error *error)
{
    if (!network_needs_gateway(plan))
        return true;
    AUTO_ARENA struct arena scratch = {0};
    struct port_use *uses = arena_alloc(&scratch, UINT16_MAX + 1, sizeof *uses);
    if (!check_ports(plan, uses, error))
        return false;
    if (!plan->proxy)
        return true;
    /* This loop ends, because a policy has too few rules to use every port. */
    for (plan->proxy_port = FIRST_PROXY_PORT; uses[plan->proxy_port].in_use;)
        plan->proxy_port++;
    return upstream_read(arena, plan, environment, error);
}

/* Builds NO_PROXY. The sandbox has its own loopback, which programs should reach directly. But a
 * rule that names a loopback host can only mean the host's, which is reached through the proxy. */
static const char *direct_hosts(struct arena *arena, const struct network_plan *plan)
{
    const char *const loopback[] = {"localhost", "127.0.0.1", "::1", "0.0.0.0", plan->hostname};
    strings direct = {0};
    for (size_t i = 0; i < COUNT(loopback); i++) {
        struct endpoint host;
        if (loopback[i] && endpoint_parse_host(loopback[i], strlen(loopback[i]), &host) &&
            !access_names_host(&plan->allow, &host))
            vec_push(arena, &direct, loopback[i]);
    }
    return text_join(arena, &direct, ",");
}

strings network_variables(struct arena *arena, const struct network_plan *plan, uint16_t port)
{
    /* ALL_PROXY is also an HTTP URL, because some libraries fail if it holds a SOCKS URL. */
    static const char *const names[] = {"HTTP_PROXY",  "http_proxy", "HTTPS_PROXY",
                                        "https_proxy", "ALL_PROXY",  "all_proxy"};
    strings variables = {0};
    if (!plan->proxy)
        return variables;
    for (size_t i = 0; i < COUNT(names); i++)
        vec_push(arena, &variables, text_format(arena, "%s=http://127.0.0.1:%u", names[i], port));
    const char *direct = direct_hosts(arena, plan);
    vec_push(arena, &variables, text_format(arena, "NO_PROXY=%s", direct));
    vec_push(arena, &variables, text_format(arena, "no_proxy=%s", direct));
    vec_push(arena, &variables, "NODE_USE_ENV_PROXY=1");
    return variables;
}
