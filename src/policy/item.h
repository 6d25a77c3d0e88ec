/* The spelling of items in a policy file: commas, quotes, ~ and ${NAME}. Trusts nothing in the
 * text. */
#pragma once

#include "policy/setting.h"
#include "util/error.h"

/* The length of the text before the first of `stops` that is outside double quotes. */
size_t item_span(const char *text, const char *stops);

/* Without white space at either end, counting the invisible kinds that come with pasted text. */
char *item_trim(struct arena *arena, const char *text);

/* Without its double quotes. Within them, two stand for one. */
const char *item_unquote(struct arena *arena, const char *item);

/* The reverse, for text that needs it. With `pattern`, wildcards stay outside the quotes. */
const char *item_quote(struct arena *arena, const char *text, bool pattern);

struct item_context {
    const char *base; /* where a relative path starts; NULL leaves it relative */
    const char *home; /* NULL if there is none */
    bool literal;     /* a flag's or a job's value: no quotes, no expansion */
    bool wildcards;
};

/* Makes a path of an item, and notes in `setting` what the spelling said of it. Returns NULL
 * after an error. */
const char *item_path(struct arena *arena, const char *item, const struct item_context *context,
                      struct setting *setting, struct error *error);

/* A literal path as a pattern that matches it alone, and back. */
const char *item_escape(struct arena *arena, const char *path);
const char *item_unescape(struct arena *arena, const char *pattern);
