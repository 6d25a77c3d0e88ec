/* Parses policy files strictly. The text is not trusted. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "policy/keys.h"

enum {
    MAX_POLICY_BYTES = 1 << 20,
    MAX_LINE_BYTES = 16 << 10,
    MAX_STEPS = 100
};

/* Called for each value or list item, with its quotes intact. `item` is NULL for a list key that
 * has no items. */
typedef void ini_visitor(void *context, enum key_id key, const char *item, unsigned line);

/* Called at each section header, with the NAME of a [step NAME], or else with NULL. */
typedef void ini_step_visitor(void *context, const char *step);

/* Continues after an error, to report all errors together. `name` is used in messages, and
 * `visit_step` may be NULL. */
bool ini_read(struct arena *arena, const char *name, struct buffer content, ini_visitor *visit,
              ini_step_visitor *visit_step, void *context, struct error *error);

/* Why `name` cannot name a step, or NULL if it can. */
const char *ini_step_name_fault(struct arena *arena, const char *name);

/* Splits one line of a list into its items. */
strings ini_items(struct arena *arena, const char *value);

/* Whether the content starts with a UTF-16 byte-order mark. */
bool ini_is_utf16(struct buffer content);

/* Converts such content to UTF-8, without the mark. Returns false if it is malformed. */
bool ini_from_utf16(struct arena *arena, struct buffer *content);
