/* Pure functions that decide what the proxy may connect to. Runs in the gateway; the targets come
 * from the command and the addresses from a name server, and neither is trusted. */
#pragma once

#include "policy/network_rules.h"

struct access_refusal {
    const char *reason; /* the cause and the fix; NULL if access is allowed */
    const char *allow;  /* the policy line that would allow access, or NULL */
};

/* Call access_check_target before resolving a name, because a DNS query would leak a refused name.
 * Then call access_check_address on each address that the name resolves to. */
struct access_refusal access_check_target(struct arena *arena, const struct network_plan *plan,
                                          const struct endpoint *target);
struct access_refusal access_check_address(struct arena *arena, const struct network_plan *plan,
                                           const struct endpoint *target,
                                           const struct endpoint *address);

/* Whether --ask may offer a target: no rule decides it, and it is not known to be local. A name
 * that starts with a dash is not offered, because a program would take it for an option. */
bool access_may_ask(const struct network_plan *plan, const struct endpoint *target);

/* Returns the first rule that matches `target`, or NULL. */
const struct host_rule *access_find_rule(const host_rules *rules, const struct endpoint *target);

/* Whether a rule names `host` specifically, on any port. A catch-all such as "*" does not count. */
bool access_names_host(const host_rules *rules, const struct endpoint *host);

/* Whether a rule that allows hosts covers `target`. A catch-all covers no local address. */
bool access_rule_allows(const struct host_rule *rule, const struct endpoint *target);

/* Whether only allow_request allows `target`, so that each request to it must match a rule. */
bool access_is_requests_only(const struct network_plan *plan, const struct endpoint *target);

/* Whether the gateway must read the requests to `target`, for that reason or to insert a secret. */
bool access_is_inspected(const struct network_plan *plan, const struct endpoint *target);

/* Whether `target` is a port of 127.0.0.1 or ::1 that allow_port opens. */
bool access_is_allowed_port(const struct network_plan *plan, const struct endpoint *target);

/* Whether a rule names exactly this address and this port. For a loopback address, that can only
 * mean the host's server. */
bool access_names_endpoint(const struct network_plan *plan, const struct endpoint *address);
