/* Adds lines to the text of a policy file. Runs in sbx's first process, and writes no file. */
#pragma once

#include "policy/ini.h"

/* One `KEY = VALUE` line. A sandboxed command may have chosen the value and the reason. */
struct policy_line {
    enum key_id key;
    const char *value;  /* in policy syntax; "" clears a list */
    const char *reason; /* becomes a comment */
};

typedef VEC(struct policy_line) policy_lines;

const char *policy_line_text(struct arena *arena, const struct policy_line *line);

/* Puts the lines at the end of their sections, or of [step STEP] unless `step` is NULL. An old line
 * that a new one replaces becomes a comment. Every other byte is kept, and the new lines get the
 * file's encoding and line ends. Fails unless the result parses as exactly the intended items. */
bool policy_edit(struct arena *arena, const char *name, struct buffer original, const char *step,
                 const policy_lines *lines, struct buffer *edited, struct error *error);
