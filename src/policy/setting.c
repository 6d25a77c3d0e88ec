/* Formats the origin of a setting for messages; see setting.h. */
#include "policy/setting.h"

#include "base/text.h"

const char *origin_text(struct arena *arena, const struct origin *origin)
{
    if (origin->kind == FROM_PRESET)
        return text_format(arena, "preset %s", origin->name);
    return origin->line ? text_format(arena, "%s:%u", origin->name, origin->line) : origin->name;
}

void setting_error(struct error *error, const struct setting *setting, const char *format, ...)
{
    AUTO_ARENA struct arena arena = {0};
    va_list args;
    va_start(args, format);
    const char *message = text_vformat(&arena, format, args);
    va_end(args);
    const char *where = origin_text(&arena, &setting->origin);
    if (setting->origin.line)
        error_add(error, false, "%s: %s: %s", where, key_get(setting->key)->name, message);
    else
        error_add(error, false, "%s: %s", where, message);
}
