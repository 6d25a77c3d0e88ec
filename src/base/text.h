/* Strings and byte buffers in an arena. Used by every process. */
#pragma once

#include "base/arena.h"

#include <stdarg.h>
#include <stdbool.h>

/* A growable buffer. After any buffer_add, even of no bytes, `data` ends in a NUL. */
struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

void buffer_add(struct arena *arena, struct buffer *buffer, const void *bytes, size_t length);
__attribute__((format(printf, 3, 4))) void buffer_format(struct arena *arena, struct buffer *buffer,
                                                         const char *format, ...);

__attribute__((format(printf, 2, 3), returns_nonnull)) char *text_format(struct arena *arena,
                                                                         const char *format, ...);
__attribute__((format(printf, 2, 0), returns_nonnull)) char *
text_vformat(struct arena *arena, const char *format, va_list args);
char *text_slice(struct arena *arena, const char *text, size_t length);
char *text_copy(struct arena *arena, const char *text);
char *text_trim(struct arena *arena, const char *text);

/* The length of the UTF-8 byte-order mark that `bytes` starts with, or 0. */
size_t text_bom_length(const char *bytes, size_t length);

/* The non-empty pieces between any of the `separators`. */
strings text_split(struct arena *arena, const char *text, const char *separators);
char *text_join(struct arena *arena, const strings *items, const char *separator);

/* Appends each of its further arguments, none of which may be NULL. */
#define strings_add(arena, list, ...)                                                              \
    strings_add_all(arena, list, (const char *const[]){__VA_ARGS__, NULL})
void strings_add_all(struct arena *arena, strings *list, const char *const *words);

bool text_equal(const char *a, const char *b);
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
bool text_consists_of(const char *text, const char *allowed); /* false for an empty text */
bool strings_have(const strings *items, const char *text);
void strings_sort(strings *items);
bool strings_sorted_have(const strings *sorted, const char *text);

/* Equal but for letter case, and for `-` against `_`. */
bool text_same_word(const char *a, const char *b);

/* The candidate of which `word` is most likely a misspelling, or NULL. */
const char *text_nearest(const char *word, const strings *candidates);

/* The length of the UTF-8 character at `bytes`, or 0 if there is no valid one. */
size_t text_utf8_length(const char *bytes, size_t available);
bool buffer_is_utf8(const struct buffer *bytes);

/* Whether a valid UTF-8 character is one that a terminal obeys or does not show. */
bool text_is_invisible(const char *bytes, size_t length);

/* With invisible characters and invalid UTF-8 as \xNN, for a terminal. */
const char *text_printable(struct arena *arena, const char *text);
const char *text_printable_except(struct arena *arena, const char *text, const char *allowed);

/* As one word of a POSIX shell. */
const char *text_shell_word(struct arena *arena, const char *text);

const char *text_base64(struct arena *arena, const char *bytes, size_t length);
