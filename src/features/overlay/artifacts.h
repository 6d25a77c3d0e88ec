/* The files that a command leaves in $SBX_ARTIFACTS. Runs in the supervisor, once the command has
 * ended, and trusts nothing in that directory. */
#pragma once

#include "base/text.h"

#include <jansson.h>

struct artifact {
    const char *name; /* relative to the directory; printable UTF-8 */
    const char *mime;
    struct buffer content;
};

/* A zeroed one was not asked for. */
struct artifacts {
    bool collected;
    VEC(struct artifact) files;
};

/* Reads the regular files beneath a directory, up to the bounds that sbx-report(5) states, and adds
 * a warning for what it leaves out. */
struct artifacts artifacts_collect(struct arena *arena, int directory, strings *warnings);

/* The list, as a report has it. */
json_t *artifacts_json(struct arena *arena, const struct artifacts *artifacts);
