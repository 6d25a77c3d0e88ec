/* Writes a change as a "GIT binary patch", which git-apply(1) reads in both directions. Runs in the
 * child of owner_run. Each side is whole, as a zlib stream (RFC 1950) of uncompressed blocks
 * (RFC 1951, 3.2.4), in git's base 85. */
#include "features/overlay/diff.h"

enum {
    MAX_BLOCK_BYTES = 65535,
    ADLER_MODULUS = 65521,
    LINE_BYTES = 52
};

static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                             "!#$%&()*+-;<=>?@^_`{|}~";

static struct buffer zlib_stream(struct arena *arena, const struct buffer *content)
{
    struct buffer stream = {0};
    size_t at = 0;
    buffer_add(arena, &stream, "\x78\x01", 2);
    do {
        size_t length = (size_t)smaller((int64_t)(content->length - at), MAX_BLOCK_BYTES);
        const uint8_t header[] = {at + length == content->length, (uint8_t)length,
                                  (uint8_t)(length >> 8), (uint8_t)~length,
                                  (uint8_t)(~length >> 8)};
        buffer_add(arena, &stream, header, sizeof header);
        buffer_add(arena, &stream, content->data + at, length);
        at += length;
    } while (at < content->length);
    uint32_t low = 1;
    uint32_t high = 0;
    for (size_t i = 0; i < content->length; i++) {
        low = (low + (uint8_t)content->data[i]) % ADLER_MODULUS;
        high = (high + low) % ADLER_MODULUS;
    }
    const uint8_t adler32[] = {(uint8_t)(high >> 8), (uint8_t)high, (uint8_t)(low >> 8),
                               (uint8_t)low};
    buffer_add(arena, &stream, adler32, sizeof adler32);
    return stream;
}

/* A letter gives the number of bytes. Each four of them, padded with zeros, become five digits. */
static void add_line(struct arena *arena, struct buffer *text, const char *bytes, size_t count)
{
    char line[1 + LINE_BYTES / 4 * 5 + 1];
    size_t length = 0;
    line[length++] = (char)(count <= 26 ? 'A' + count - 1 : 'a' + count - 27);
    for (size_t at = 0; at < count; at += 4, length += 5) {
        uint32_t group = 0;
        for (size_t i = at; i < at + 4; i++)
            group = group << 8 | (i < count ? (uint8_t)bytes[i] : 0U);
        for (size_t i = 5; i-- > 0; group /= 85)
            line[length + i] = digits[group % 85];
    }
    line[length++] = '\n';
    buffer_add(arena, text, line, length);
}

static void add_literal(struct arena *arena, struct buffer *text, const struct buffer *content)
{
    AUTO_ARENA struct arena own = {0};
    struct buffer stream = zlib_stream(&own, content);
    buffer_format(arena, text, "literal %zu\n", content->length);
    for (size_t at = 0; at < stream.length; at += LINE_BYTES)
        add_line(arena, text, stream.data + at,
                 (size_t)smaller((int64_t)(stream.length - at), LINE_BYTES));
    buffer_add(arena, text, "\n", 1);
}

static const char *id_of(struct arena *arena, const struct file_patch *patch, int side)
{
    const char *id = git_blob_id(arena, &patch->sides[side].bytes, patch->sha256);
    return (side ? patch->change->after : patch->change->before).mode
               ? id
               : text_format(arena, "%0*d", (int)strlen(id), 0);
}

void patch_add_binary(struct arena *arena, struct file_patch *patch)
{
    buffer_format(arena, &patch->text, "index %s..%s\nGIT binary patch\n", id_of(arena, patch, 0),
                  id_of(arena, patch, 1));
    add_literal(arena, &patch->text, &patch->sides[1].bytes);
    add_literal(arena, &patch->text, &patch->sides[0].bytes);
}
