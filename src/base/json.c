/* JSON values of bytes; see json.h. */
#include "base/json.h"

#include "base/text.h"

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

/* jansson escapes only ASCII control characters, or else every character outside ASCII. JSON often
 * goes to a terminal, so the other invisible characters are escaped here. */
static int add_piece(const char *piece, size_t length, void *data)
{
    struct sink *sink = data;
    size_t copied = 0;
    for (size_t at = 0; at < length; at++) {
        size_t size =
            (unsigned char)piece[at] < 0x80 ? 0 : text_utf8_length(piece + at, length - at);
        if (size == 0 || !text_is_invisible(piece + at, size))
            continue;
        json_auto_t *character = json_stringn_nocheck(piece + at, size);
        char quoted[sizeof "\"\\uD834\\uDD73\""];
        size_t written =
            json_dumpb(character, quoted, sizeof quoted, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        if (written < 2)
            return -1;
        buffer_add(sink->arena, &sink->text, piece + copied, at - copied);
        buffer_add(sink->arena, &sink->text, quoted + 1, written - 2);
        copied = at + size;
    }
    buffer_add(sink->arena, &sink->text, piece + copied, length - copied);
    return 0;
}

const char *json_line(struct arena *arena, const json_t *value)
{
    struct sink sink = {.arena = arena};
    json_dump_callback(value, add_piece, &sink, JSON_REAL_PRECISION(13) | JSON_ENCODE_ANY);
    buffer_add(arena, &sink.text, "\n", 1);
    return sink.text.data;
}
