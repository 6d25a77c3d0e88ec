/* The items of `secret` and `allow_request`, and the matching of HTTP requests against the latter.
 * Pure functions. The supervisor parses policy text, and the gateway matches the command's
 * requests; neither input is trusted. */
#pragma once

#include "base/text.h"
#include "policy/network_rules.h"

/* Every placeholder starts with this. */
#define PLACEHOLDER_PREFIX "sbx_secret_"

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

/* The value of a secret, which is not empty, and its placeholder; in either order. */
struct replacement {
    const char *from;
    const char *to;
};

typedef VEC(struct replacement) replacements;

/* Returns `text` with each `from` replaced, the longest where several start at the same byte.
 * `data` is NULL if that takes more than `limit` bytes. */
struct buffer secret_replace(struct arena *arena, struct buffer text, const replacements *all,
                             size_t limit);

/* Adds a secret to those that secret_mask looks for, unless `value` is NULL or is so short that it
 * could be part of other text by chance. */
void secret_add_mask(struct arena *arena, replacements *masks, const char *value,
                     const char *placeholder);

/* Returns `text` with placeholders for the values, or `text` itself if it holds none. */
const char *secret_mask(struct arena *arena, const char *text, const replacements *masks);
