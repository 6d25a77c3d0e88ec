/* The items of `secret` and `allow_request`, and the matching of HTTP requests against the latter.
 * Pure functions. The supervisor parses policy text, and the gateway matches the command's
 * requests; neither input is trusted. */
#pragma once

#include "base/text.h"
#include "policy/network_rules.h"

/* Each parses one item. The error gives the cause and the fix, but not the key or the line. */
bool secret_rule_parse(struct arena *arena, const char *item, struct secret_rule *rule,
                       struct error *error);
bool request_rule_parse(struct arena *arena, const char *item, struct request_rule *rule,
                        struct error *error);

/* Normalizes a request target that starts with a slash, as in RFC 3986 section 6.2.2, and merges
 * repeated slashes. The query is kept as it is. Returns NULL for a path that servers could still
 * resolve to different places, such as /a/..%2Fb or /a/..;/b. */
const char *request_normalize(struct arena *arena, const char *target);

/* Whether a rule allows a request, whose `path` is a result of request_normalize. */
bool request_is_allowed(struct arena *arena, const struct network_plan *plan,
                        const struct endpoint *target, const char *method, const char *path);
