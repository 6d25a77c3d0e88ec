/* The built-in presets; see presets.h. */
#include "policy/presets.h"

#include "base/text.h"

static const struct preset presets[] = {
#include "presets.inc"
};

const struct preset *preset_find(const char *name)
{
    for (size_t i = 0; i < COUNT(presets); i++)
        if (text_same_word(presets[i].name, name))
            return &presets[i];
    return NULL;
}

strings preset_names(struct arena *arena)
{
    strings names = {0};
    for (size_t i = 0; i < COUNT(presets); i++)
        vec_push(arena, &names, presets[i].name);
    return names;
}
