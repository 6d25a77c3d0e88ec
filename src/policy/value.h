/* Converts the text of one value or list item to a setting, and back. The text is not trusted. */
#pragma once

#include "policy/item_syntax.h"

/* Fills in `setting`, whose key and origin must be set. The error does not name the origin. */
bool value_parse(struct arena *arena, const char *text, struct item_context context,
                 struct setting *setting, struct error *error);

/* Formats the setting in policy-file syntax. `project` is the directory for a preset's relative
 * paths, or NULL to leave them relative. */
const char *value_format(struct arena *arena, const struct setting *setting, const char *project);

/* Returns the key's placeholder for help text, such as "SIZE" or "yes|no". */
const char *value_placeholder(struct arena *arena, enum key_id id);

/* Returns " (did you mean "x"?)" if a candidate is similar to `word`, and otherwise "". */
const char *value_suggestion(struct arena *arena, const char *word, const strings *candidates);
