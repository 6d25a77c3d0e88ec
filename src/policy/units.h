/* Sizes, times and other numbers, as people write them. Trusts nothing in the text. */
#pragma once

#include "policy/keys.h"
#include "util/error.h"

/* Reads a TYPE_SIZE (bytes), TYPE_TIME (nanoseconds), TYPE_COUNT or TYPE_SHARE (thousandths), or
 * the word `unlimited`, and refuses a number below `least`. */
bool units_parse(enum value_type type, const char *text, int64_t least, int64_t *number,
                 struct error *error);

/* The shortest text that reads back to the same number. */
const char *units_format(struct arena *arena, enum value_type type, int64_t number);

enum {
    MAX_CPUS = 1024
};

struct cpu_list {
    bool has[MAX_CPUS];
};

/* Reads a list such as 0-3,6. */
bool units_parse_cpus(const char *text, struct cpu_list *cpus, struct error *error);
const char *units_format_cpus(struct arena *arena, const struct cpu_list *cpus);
