/* The list of what was refused, each with the policy line that would allow it. Runs in the
 * supervisor. The command chose the names in it. */
#pragma once

#include "plan/plan.h"

enum {
    MAX_DENIALS = 200
};

struct denial {
    const char *kind;
    const char *target;
    enum key_id key;
    const char *value;       /* with `key`, what would allow it, unquoted; NULL if nothing would */
    const struct rule *rule; /* that refused a path */
    const char *line;        /* set by denials_advise */
    uint64_t count;
};

struct denials {
    const struct plan *plan;
    VEC(struct denial) list;
    uint64_t unlisted;
};

/* Counts a refusal, and copies its texts if it is a new one. */
void denials_add(struct denials *denials, struct denial denial);

/* Writes the lines, once the list is whole. */
void denials_advise(struct denials *denials);
