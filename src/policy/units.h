/* Parses and formats sizes, times and other numbers. The text is not trusted. */
#pragma once

#include "base/error.h"
#include "policy/keys.h"

/* Parses a TYPE_SIZE (bytes), TYPE_TIME (nanoseconds), TYPE_COUNT or TYPE_SHARE (thousandths), or
 * the word `unlimited`. Refuses a number below `least`. */
bool units_parse(enum value_type type, const char *text, int64_t least, int64_t *number,
                 struct error *error);

/* Returns the shortest text that parses to the same number. */
const char *units_format(struct arena *arena, enum value_type type, int64_t number);

/* Parses a list such as 0-3,6. */
bool units_parse_cpus(const char *text, struct cpu_list *cpus, struct error *error);
const char *units_format_cpus(struct arena *arena, const struct cpu_list *cpus);
