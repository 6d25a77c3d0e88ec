/* Turns the text of one value or list item into a setting, and back. Trusts nothing in the text. */
#pragma once

#include "policy/item.h"

/* Fills in `setting`, whose key and origin are set. The error does not name the origin. */
bool value_parse(struct arena *arena, const char *text, struct item_context context,
                 struct setting *setting, struct error *error);

/* The setting as a policy file would have it. `project` is where a preset's relative path starts,
 * or NULL to leave it relative. */
const char *value_spell(struct arena *arena, const struct setting *setting, const char *project);

/* What the key takes, for help: "SIZE", "yes|no". */
const char *value_placeholder(struct arena *arena, enum key_id id);

/* " (did you mean "x"?)" if a candidate is near, else "". */
const char *value_suggestion(struct arena *arena, const char *word, const strings *candidates);
