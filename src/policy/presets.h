/* The files of policies/, as the build has split them into items. */
#pragma once

#include "policy/keys.h"

/* What ini_read would pass to its visitor. */
struct preset_item {
    enum key_id key; /* KEY_COUNT after the last */
    unsigned line;
    const char *text;
};

struct preset {
    const char *name;
    const struct preset_item *items;
};

/* NULL if there is none of that name, in any letter case. */
const struct preset *preset_find(const char *name);

strings preset_names(struct arena *arena);
