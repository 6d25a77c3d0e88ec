/* NAME=VALUE records; see name_value_list.h. */
#include "base/name_value_list.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void fields_add(struct arena *arena, fields *list, const char *name, const char *value)
{
    vec_push(arena, list, (struct field){name, value});
}

void fields_add_number(struct arena *arena, fields *list, const char *name, int64_t value)
{
    fields_add(arena, list, name, text_format(arena, "%" PRId64, value));
}

void fields_add_all(struct arena *arena, fields *list, const char *name, const strings *values)
{
    vec_each (value, values)
        fields_add(arena, list, name, *value);
}

const char *fields_get(const fields *list, const char *name, const char *otherwise)
{
    for (size_t i = list->count; i-- > 0;)
        if (text_equal(list->items[i].name, name))
            return list->items[i].value;
    return otherwise;
}

int64_t fields_number(const fields *list, const char *name, int64_t otherwise)
{
    const char *text = fields_get(list, name, NULL);
    return text ? strtoll(text, NULL, 10) : otherwise;
}

strings fields_all(struct arena *arena, const fields *list, const char *name)
{
    strings values = {0};
    vec_each (field, list)
        if (text_equal(field->name, name))
            vec_push(arena, &values, field->value);
    return values;
}

void fields_encode(struct arena *arena, const fields *list, struct buffer *bytes)
{
    vec_each (field, list) {
        buffer_add(arena, bytes, field->name, strlen(field->name));
        buffer_add(arena, bytes, "=", 1);
        buffer_add(arena, bytes, field->value, strlen(field->value) + 1);
    }
}

bool fields_decode(struct arena *arena, const char *bytes, size_t length, fields *list)
{
    *list = (fields){0};
    if (length > 0 && bytes[length - 1] != '\0')
        return false;
    for (size_t at = 0; at < length; at += strlen(bytes + at) + 1) {
        size_t name = strcspn(bytes + at, "=");
        if (!bytes[at + name])
            return false;
        fields_add(arena, list, text_slice(arena, bytes + at, name), bytes + at + name + 1);
    }
    return true;
}
