/* Strings and byte buffers in an arena; see text.h. */
#include "base/text.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void buffer_add(struct arena *arena, struct buffer *buffer, const void *bytes, size_t length)
{
    enum {
        SMALLEST = 48
    };
    size_t wanted = buffer->length + length + 1;
    if (wanted > buffer->capacity)
        buffer->data = arena_reserve(arena, buffer->data, &buffer->capacity,
                                     wanted < SMALLEST ? SMALLEST : wanted, 1);
    if (length > 0)
        memcpy(buffer->data + buffer->length, bytes, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_format(struct arena *arena, struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = text_vformat(arena, format, args);
    va_end(args);
    buffer_add(arena, buffer, text, strlen(text));
}

char *text_vformat(struct arena *arena, const char *format, va_list args)
{
    char small[256];
    va_list first;
    va_copy(first, args);
    int written = vsnprintf(small, sizeof small, format, first);
    va_end(first);
    size_t length = written < 0 ? 0 : (size_t)written;
    if (length < sizeof small)
        return text_slice(arena, small, length);
    char *text = arena_alloc(arena, length + 1, 1);
    vsnprintf(text, length + 1, format, args);
    return text;
}

char *text_format(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = text_vformat(arena, format, args);
    va_end(args);
    return text;
}

char *text_slice(struct arena *arena, const char *text, size_t length)
{
    return memcpy(arena_alloc(arena, length + 1, 1), text, length);
}

char *text_copy(struct arena *arena, const char *text)
{
    return text_slice(arena, text, strlen(text));
}

char *text_trim(struct arena *arena, const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return text_slice(arena, text, length);
}

size_t text_bom_length(const char *bytes, size_t length)
{
    return length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

strings text_split(struct arena *arena, const char *text, const char *separators)
{
    strings pieces = {0};
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        vec_push(arena, &pieces, text_slice(arena, text, length));
        text += length;
    }
    return pieces;
}

char *text_join(struct arena *arena, const strings *items, const char *separator)
{
    struct buffer joined = {0};
    buffer_add(arena, &joined, "", 0);
    vec_each (item, items) {
        if (item != items->items)
            buffer_add(arena, &joined, separator, strlen(separator));
        buffer_add(arena, &joined, *item, strlen(*item));
    }
    return joined.data;
}

void strings_add_all(struct arena *arena, strings *list, const char *const *words)
{
    for (; words && *words; words++)
        vec_push(arena, list, *words);
}

bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

bool text_consists_of(const char *text, const char *allowed)
{
    return *text && text[strspn(text, allowed)] == '\0';
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t tail = strlen(suffix);
    return length >= tail && text_equal(text + length - tail, suffix);
}

bool strings_have(const strings *items, const char *text)
{
    vec_each (item, items)
        if (text_equal(*item, text))
            return true;
    return false;
}

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strings_sort(strings *items)
{
    if (items->count > 1)
        qsort(items->items, items->count, sizeof *items->items, by_bytes);
}

static int fold(char letter)
{
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

bool text_same_word(const char *a, const char *b)
{
    for (; *a && fold(*a) == fold(*b); a++)
        b++;
    return !*a && !*b;
}

enum {
    LONGEST_WORD = 40
};

/* Edits from one word to the other, where swapping two neighbours is one edit. */
static size_t edits(const char *a, const char *b)
{
    size_t rows = strlen(a);
    size_t columns = strlen(b);
    if (rows > LONGEST_WORD || columns > LONGEST_WORD)
        return LONGEST_WORD;
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                best = cost[i - 1][j - 1] + (fold(a[i - 1]) != fold(b[j - 1]));
                best = cost[i - 1][j] < best ? cost[i - 1][j] + 1 : best;
                best = cost[i][j - 1] < best ? cost[i][j - 1] + 1 : best;
            }
            if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) &&
                fold(a[i - 2]) == fold(b[j - 1]) && cost[i - 2][j - 2] < best)
                best = cost[i - 2][j - 2] + 1;
            cost[i][j] = best;
        }
    return cost[rows][columns];
}

const char *text_nearest(const char *word, const strings *candidates)
{
    const char *nearest = NULL;
    size_t too_far = strlen(word) > 8 ? 4 : strlen(word) / 3 + 2;
    vec_each (candidate, candidates) {
        size_t distance = edits(word, *candidate);
        bool begun =
            strlen(word) >= 3 && (text_starts(*candidate, word) || text_starts(word, *candidate));
        if (begun && distance > 2)
            distance = 2;
        if (distance < too_far) {
            too_far = distance;
            nearest = *candidate;
        }
    }
    return nearest;
}

static unsigned code_point(const char *bytes, size_t length)
{
    unsigned point = (unsigned char)bytes[0] & (length == 1 ? 0x7fU : 0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        point = point << 6 | ((unsigned char)bytes[i] & 0x3fU);
    return point;
}

/* mbrlen(3) would need a UTF-8 locale to be installed and loaded, at every launch. */
size_t text_utf8_length(const char *bytes, size_t available)
{
    const unsigned char *at = (const unsigned char *)bytes;
    if (at[0] < 0x80)
        return 1;
    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    if (at[0] < 0xc2 || at[0] > 0xf4 || length > available)
        return 0;
    for (size_t i = 1; i < length; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    unsigned point = code_point(bytes, length);
    static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point >= smallest[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

bool buffer_is_utf8(const struct buffer *bytes)
{
    for (size_t at = 0, length = 0; at < bytes->length; at += length)
        if ((length = text_utf8_length(bytes->data + at, bytes->length - at)) == 0)
            return false;
    return true;
}

/* Unicode's control characters, line and paragraph separators, annotation marks and default
 * ignorable code points, which include the bidirectional controls. The two selectors that choose
 * between a symbol and its emoji are left out. */
bool text_is_invisible(const char *bytes, size_t length)
{
    static const unsigned ranges[][2] = {
        {0x0000, 0x001f},   {0x007f, 0x009f},   {0x00ad, 0x00ad},   {0x034f, 0x034f},
        {0x061c, 0x061c},   {0x115f, 0x1160},   {0x17b4, 0x17b5},   {0x180b, 0x180f},
        {0x200b, 0x200f},   {0x2028, 0x202e},   {0x2060, 0x206f},   {0x3164, 0x3164},
        {0xfe00, 0xfe0d},   {0xfeff, 0xfeff},   {0xffa0, 0xffa0},   {0xfff0, 0xfffb},
        {0x1bca0, 0x1bca3}, {0x1d173, 0x1d17a}, {0xe0000, 0xe0fff},
    };
    unsigned point = code_point(bytes, length);
    for (size_t i = 0; i < COUNT(ranges) && point >= ranges[i][0]; i++)
        if (point <= ranges[i][1])
            return true;
    return false;
}

const char *text_printable_except(struct arena *arena, const char *text, const char *allowed)
{
    struct buffer shown = {0};
    buffer_add(arena, &shown, "", 0);
    for (const char *end = text + strlen(text); text < end;) {
        const unsigned char *at = (const unsigned char *)text;
        size_t length = text_utf8_length(text, (size_t)(end - text));
        if (length == 0 ||
            (text_is_invisible(text, length) && !memmem(allowed, strlen(allowed), text, length))) {
            buffer_format(arena, &shown, "\\x%02x", at[0]);
            length = 1;
        } else {
            buffer_add(arena, &shown, text, length);
        }
        text += length;
    }
    return shown.data;
}

const char *text_printable(struct arena *arena, const char *text)
{
    return text_printable_except(arena, text, "");
}

const char *text_shell_word(struct arena *arena, const char *text)
{
    const char *at = text;
    while (isalnum((unsigned char)*at) || (*at && strchr("_-+./:,@%", *at)))
        at++;
    if (*text && !*at)
        return text;
    struct buffer word = {0};
    buffer_add(arena, &word, "'", 1);
    for (at = text; *at; at++)
        buffer_add(arena, &word, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    buffer_add(arena, &word, "'", 1);
    return word.data;
}

const char *text_base64(struct arena *arena, const char *bytes, size_t length)
{
    static const char digits[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
    char *text = arena_alloc(arena, length / 3 + 2, 4);
    size_t end = 0;
    for (size_t at = 0; at < length; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < length ? (unsigned char)bytes[at + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            text[end++] = digits[at + i <= length ? group >> (18 - 6 * i) & 63 : 64];
    }
    return text;
}

bool strings_sorted_have(const strings *sorted, const char *text)
{
    return sorted->count > 0 &&
           bsearch(&text, sorted->items, sorted->count, sizeof *sorted->items, by_bytes);
}
