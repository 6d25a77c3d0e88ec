/* Makes JSON values of bytes that need not be text. */
#pragma once

#include "base/arena.h"

#include <jansson.h>
#include <stdbool.h>

/* A string with U+FFFD for each byte that is not UTF-8. `replaced` may be NULL. */
json_t *json_bytes(const char *bytes, size_t length, bool *replaced);

/* The same for a C string, or null for NULL. */
json_t *json_text(const char *text);
json_t *json_texts(const strings *texts);

/* The value on one line, with its newline. */
const char *json_line(struct arena *arena, const json_t *value);
