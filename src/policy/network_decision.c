/* Decides what the proxy may connect to; see network_decision.h. */
#include "policy/network_decision.h"

#include "base/text.h"

#include <string.h>

/* clang-format off */
#define V4(a, b, c, d, bits) {{.s6_addr = {[10] = 0xff, 0xff, a, b, c, d}}, IPV4_OFFSET_BITS + (bits)}
#define V6(bits, ...) {{.s6_addr = {__VA_ARGS__}}, bits}
/* clang-format on */

/* Address ranges that reach this machine or its local network, not the Internet. */
static const struct local_range {
    struct cidr cidr;
    const char *kind;
} local_ranges[] = {
    {V4(0, 0, 0, 0, 8), "local"},
    {V4(10, 0, 0, 0, 8), "private"},
    {V4(100, 64, 0, 0, 10), "private"},
    {V4(127, 0, 0, 0, 8), "loopback"},
    {V4(168, 63, 129, 16, 32), "private"}, /* Azure's per-VM platform service */
    {V4(169, 254, 0, 0, 16), "link-local"},
    {V4(172, 16, 0, 0, 12), "private"},
    {V4(192, 0, 0, 0, 24), "reserved"},
    {V4(192, 168, 0, 0, 16), "private"},
    {V4(198, 18, 0, 0, 15), "reserved"},
    {V4(224, 0, 0, 0, 4), "multicast"},
    {V4(240, 0, 0, 0, 4), "reserved"},
    {V6(128, [15] = 1), "loopback"},
    {V6(8, 0), "reserved"},
    {V6(32, 0x20, 0x01), "tunnelled"}, /* Teredo and 6to4 wrap an IPv4 address */
    {V6(16, 0x20, 0x02), "tunnelled"},
    {V6(7, 0xfc), "private"},
    {V6(10, 0xfe, 0x80), "link-local"},
    {V6(10, 0xfe, 0xc0), "private"},
    {V6(8, 0xff), "multicast"},
};

static const struct local_range *find_local_range(const struct endpoint *host)
{
    for (size_t i = 0; host->numeric && i < COUNT(local_ranges); i++)
        if (cidr_contains(&local_ranges[i].cidr, &host->address))
            return &local_ranges[i];
    return NULL;
}

/* A NAT64 address is checked as the IPv4 address in its last 32 bits. */
static struct endpoint unwrap_nat64(const struct endpoint *host)
{
    static const struct cidr nat64 = V6(96, 0, 0x64, 0xff, 0x9b);
    if (!host->numeric || !cidr_contains(&nat64, &host->address))
        return *host;
    return endpoint_from_bytes(AF_INET, host->address.s6_addr + nat64.bits / 8, host->port);
}

static bool matches_host(const struct host_rule *rule, const struct endpoint *host)
{
    if (rule->kind == RULE_ANY)
        return true;
    if (rule->kind == RULE_CIDR)
        return host->numeric && cidr_contains(&rule->cidr, &host->address);
    if (host->numeric || !text_ends(host->host, rule->name))
        return false;
    size_t before = strlen(host->host) - strlen(rule->name);
    return rule->kind == RULE_NAME ? before == 0 : before > 0 && host->host[before - 1] == '.';
}

static bool matches(const struct host_rule *rule, const struct endpoint *target)
{
    return (rule->port == 0 || rule->port == target->port) && matches_host(rule, target);
}

/* Whether a rule is narrow enough to allow a local range. "*" and wider CIDR blocks, such as
 * 0.0.0.0/0, are not: their author did not necessarily intend to include it. */
static bool is_specific(const struct host_rule *rule, const struct local_range *local)
{
    return rule->kind != RULE_ANY && (!local || rule->cidr.bits >= local->cidr.bits);
}

const struct host_rule *access_find_rule(const host_rules *rules, const struct endpoint *target)
{
    vec_each (rule, rules)
        if (matches(rule, target))
            return rule;
    return NULL;
}

bool access_names_host(const host_rules *rules, const struct endpoint *host)
{
    const struct local_range *local = find_local_range(host);
    vec_each (rule, rules)
        if (matches_host(rule, host) && is_specific(rule, local))
            return true;
    return false;
}

bool access_rule_allows(const struct host_rule *rule, const struct endpoint *target)
{
    const struct local_range *local = find_local_range(target);
    return matches(rule, target) && (!local || is_specific(rule, local));
}

/* The hosts of allow_request count only `for_requests`. */
static bool allows(const struct network_plan *plan, const struct endpoint *target,
                   bool for_requests)
{
    vec_each (rule, &plan->allow)
        if ((for_requests || !rule->requests_only) && access_rule_allows(rule, target))
            return true;
    return false;
}

/* A loopback port that allow_port opens can also be reached through the proxy. */
bool access_is_allowed_port(const struct network_plan *plan, const struct endpoint *target)
{
    vec_each (port, &plan->ports)
        if (*port == target->port)
            return text_equal(target->host, "127.0.0.1") || text_equal(target->host, "::1");
    return false;
}

bool access_names_endpoint(const struct network_plan *plan, const struct endpoint *address)
{
    vec_each (rule, &plan->allow)
        if (rule->kind == RULE_CIDR && rule->cidr.bits == ADDRESS_BITS && rule->port &&
            matches(rule, address))
            return true;
    return false;
}

static const struct host_rule *find_deny_rule(const struct network_plan *plan,
                                              const struct endpoint *host)
{
    struct endpoint effective = unwrap_nat64(host);
    const struct host_rule *rule = access_find_rule(&plan->deny, host);
    return rule ? rule : access_find_rule(&plan->deny, &effective);
}

static struct access_refusal denied_by(struct arena *arena, const char *what,
                                       const struct host_rule *rule)
{
    return (struct access_refusal){
        text_format(arena, "blocked %s by deny_host = %s", what, rule->text), NULL};
}

static struct access_refusal not_allowed(struct arena *arena, const char *what,
                                         const struct endpoint *effective)
{
    const char *allow = text_format(arena, "allow_host = %s", endpoint_text(arena, effective, 0));
    return (struct access_refusal){
        text_format(arena, "blocked %s; to allow it, add %s", what, allow), allow};
}

struct access_refusal access_check_target(struct arena *arena, const struct network_plan *plan,
                                          const struct endpoint *target)
{
    const struct host_rule *rule = find_deny_rule(plan, target);
    if (rule)
        return denied_by(arena, endpoint_text(arena, target, 0), rule);
    struct endpoint effective = unwrap_nat64(target);
    if (allows(plan, &effective, true) || access_is_allowed_port(plan, target))
        return (struct access_refusal){0};
    return not_allowed(arena, endpoint_text(arena, target, 0), &effective);
}

bool access_may_ask(const struct network_plan *plan, const struct endpoint *target)
{
    return plan->asks && !allows(plan, target, true) && !find_deny_rule(plan, target) &&
           !find_local_range(target) && text_equal(unwrap_nat64(target).host, target->host) &&
           target->host[0] != '-' && !text_equal(target->host, "localhost") &&
           !text_ends(target->host, ".localhost");
}

struct access_refusal access_check_address(struct arena *arena, const struct network_plan *plan,
                                           const struct endpoint *target,
                                           const struct endpoint *address)
{
    const char *name = endpoint_text(arena, target, 0);
    const struct host_rule *rule = find_deny_rule(plan, address);
    if (rule)
        return denied_by(arena, text_format(arena, "%s, which is %s,", name, address->host), rule);
    struct endpoint effective = unwrap_nat64(address);
    const struct local_range *local = find_local_range(&effective);
    if (!local || allows(plan, &effective, access_is_requests_only(plan, target)))
        return (struct access_refusal){0};
    return not_allowed(
        arena,
        text_format(arena, "%s, which is the %s address %s", name, local->kind, effective.host),
        &effective);
}

bool access_is_requests_only(const struct network_plan *plan, const struct endpoint *target)
{
    struct endpoint effective = unwrap_nat64(target);
    return plan->requests.count > 0 && allows(plan, &effective, true) &&
           !allows(plan, &effective, false) && !access_is_allowed_port(plan, target);
}

bool access_is_inspected(const struct network_plan *plan, const struct endpoint *target)
{
    vec_each (secret, &plan->secrets)
        if (matches(&secret->host, target))
            return true;
    return access_is_requests_only(plan, target);
}
