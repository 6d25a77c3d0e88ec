/* The strict reader of policy files. Trusts nothing in the text. */
#pragma once

#include "policy/keys.h"
#include "util/error.h"
#include "util/text.h"

enum {
    MAX_POLICY_BYTES = 1 << 20,
    MAX_LINE_BYTES = 16 << 10
};

/* Gets each value or list item, still with its quotes, or NULL for a list key with no items. */
typedef void ini_visitor(void *context, enum key_id key, const char *item, unsigned line);

/* Reads on past an error, so that all show at once. `name` is for messages. */
bool ini_read(struct arena *arena, const char *name, struct buffer content, ini_visitor *visit,
              void *context, struct error *error);

/* The items of a list that are on one line. */
strings ini_items(struct arena *arena, const char *value);
