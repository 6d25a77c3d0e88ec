/* The numbers and paths of other tools' command lines. Pure; trusts nothing in the text. `option`
 * is for messages. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

/* Decimal digits alone, for a number up to `most`. */
bool option_values_number(const char *option, const char *text, int64_t most, int64_t *number,
                          struct error *error);

/* A number of `unit`s, of which 0 is UNLIMITED. */
bool option_values_limit(const char *option, const char *text, int64_t unit, int64_t *limit,
                         struct error *error);

/* Seconds, as printf's %f or %g writes them. */
bool option_values_seconds(const char *option, const char *text, nanos *time, struct error *error);

/* A place in the sandbox, from its root: clean, absolute and free of "..". */
bool option_values_place(struct arena *arena, const char *option, const char *text,
                         const char **place, struct error *error);

/* Whether a place is one that the sandbox itself fills, as WORDS_RESERVED tells a caller. */
bool option_values_is_reserved(const char *place);
#define WORDS_RESERVED "changing /, /dev or /proc is not supported, except for /dev/shm"
