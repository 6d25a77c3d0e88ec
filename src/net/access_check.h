/* Decides, in pure functions, what the proxy may connect to. Run by the gateway, on targets that
 * the command chose and addresses that a name server chose. */
#pragma once

#include "net/rules.h"

struct access_refusal {
    const char *reason; /* a sentence with the cause and the fix; NULL if it is allowed */
    const char *allow;  /* the policy line that would lift it, or NULL */
};

/* The first comes before any lookup, since a lookup would carry a refused name out; the second
 * judges each address that an allowed name turns out to have. */
struct access_refusal access_check_target(struct arena *arena, const struct network_plan *plan,
                                          const struct endpoint *target);
struct access_refusal access_check_address(struct arena *arena, const struct network_plan *plan,
                                           const struct endpoint *target,
                                           const struct endpoint *address);

/* The first rule that covers a target, or NULL. */
const struct host_rule *access_find_rule(const host_rules *rules, const struct endpoint *target);

/* Whether a rule names this host on any port, rather than taking it in with the whole Internet. */
bool access_names_host(const host_rules *rules, const struct endpoint *host);
