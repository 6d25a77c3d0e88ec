/* JSON values of bytes; see json.h. */
#include "util/json.h"

#include "util/text.h"

#include <string.h>

json_t *json_bytes(const char *bytes, size_t length, bool *replaced)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer text = {0};
    size_t copied = 0;
    for (size_t at = 0; at < length;) {
        size_t size = text_utf8_length(bytes + at, length - at);
        if (size == 0) {
            buffer_add(&arena, &text, bytes + copied, at - copied);
            buffer_add(&arena, &text, "\xef\xbf\xbd", 3);
            copied = ++at;
        }
        at += size;
    }
    if (replaced)
        *replaced = copied > 0;
    if (copied == 0)
        return json_stringn_nocheck(length ? bytes : "", length);
    buffer_add(&arena, &text, bytes + copied, length - copied);
    return json_stringn_nocheck(text.data, text.length);
}

json_t *json_text(const char *text)
{
    return text ? json_bytes(text, strlen(text), NULL) : json_null();
}

json_t *json_texts(const strings *texts)
{
    json_t *list = json_array();
    vec_each (text, texts)
        json_array_append_new(list, json_text(*text));
    return list;
}

struct sink {
    struct arena *arena;
    struct buffer text;
};

static int add_piece(const char *piece, size_t length, void *data)
{
    struct sink *sink = data;
    buffer_add(sink->arena, &sink->text, piece, length);
    return 0;
}

const char *json_line(struct arena *arena, const json_t *value)
{
    struct sink sink = {.arena = arena};
    json_dump_callback(value, add_piece, &sink, JSON_REAL_PRECISION(13) | JSON_ENCODE_ANY);
    buffer_add(arena, &sink.text, "\n", 1);
    return sink.text.data;
}
