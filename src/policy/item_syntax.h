/* The syntax of items in a policy file: commas, quotes, ~ and ${NAME}. The text is not trusted. */
#pragma once

#include "base/error.h"
#include "policy/setting.h"

/* Like strcspn, but ignores any of `stops` inside double quotes. */
size_t item_span(const char *text, const char *stops);

/* Removes white space from both ends, including the no-break spaces, zero-width spaces and
 * byte-order marks that pasted text can contain. */
char *item_trim(struct arena *arena, const char *text);

/* Removes double quotes. Inside quotes, "" stands for one literal quote. */
const char *item_unquote(struct arena *arena, const char *item);

/* Adds quotes if the text needs them. With `pattern`, wildcards stay outside the quotes. */
const char *item_quote(struct arena *arena, const char *text, bool pattern);

struct item_context {
    const char *base; /* the directory for relative paths; NULL leaves them relative */
    const char *home; /* NULL if there is none */
    bool literal;     /* a flag's or a job's value: no quotes, no expansion */
    bool wildcards;
};

/* Converts an item to a path, and records in `setting` what its syntax implies (optional, create,
 * pattern, variables used). Returns NULL on error. */
const char *item_path(struct arena *arena, const char *item, const struct item_context *context,
                      struct setting *setting, struct error *error);

/* Converts a literal path to a pattern that matches only that path, and back. */
const char *item_escape(struct arena *arena, const char *path);
const char *item_unescape(struct arena *arena, const char *pattern);
