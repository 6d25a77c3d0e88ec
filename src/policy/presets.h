/* The built-in presets: the files of policies/, split into items at build time. */
#pragma once

#include "policy/keys.h"

/* The arguments that ini_read would pass to its visitor. */
struct preset_item {
    enum key_id key; /* KEY_COUNT ends the array */
    unsigned line;
    const char *text;
};

struct preset {
    const char *name;
    const struct preset_item *items;
};

/* Finds a preset by name, ignoring case. Returns NULL if there is none. */
const struct preset *preset_find(const char *name);

strings preset_names(struct arena *arena);
