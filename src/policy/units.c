/* Parses and formats sizes, times and other numbers; see units.h. */
#include "policy/units.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Far enough below INT64_MAX that sums of limits and clock readings cannot overflow. */
#define LARGEST (INT64_C(1) << 60)

struct unit {
    const char *spellings; /* the first is the one that sbx writes */
    int64_t scale;
};

struct quantity {
    const char *noun;
    const char *example;
    int64_t default_scale; /* the scale of a number with no unit */
    struct unit units[6];
};

static const struct quantity quantities[] = {
    [TYPE_SIZE] = {"size",
                   "512M or 1.5G",
                   1,
                   {{"T tb tib", INT64_C(1) << 40},
                    {"G gb gib", 1 << 30},
                    {"M mb mib", 1 << 20},
                    {"K kb kib", 1 << 10},
                    {"B byte bytes", 1}}},
    [TYPE_TIME] = {"time",
                   "1.5s, 250ms or 1h30m",
                   SECOND,
                   {{"d day days", 86400 * SECOND},
                    {"h hr hour hours", 3600 * SECOND},
                    {"m min mins minute minutes", 60 * SECOND},
                    {"s sec secs second seconds", SECOND},
                    {"ms msec", MILLISECOND}}},
    [TYPE_COUNT] = {"whole number", "64", 1, {{0}}},
    [TYPE_SHARE] = {"share", "0.5 or 2", 1000, {{0}}},
};

static int64_t unit_scale(const struct quantity *quantity, const char *word, size_t length)
{
    for (const struct unit *unit = quantity->units; unit->spellings; unit++)
        for (const char *at = unit->spellings; *at; at += strspn(at, " ")) {
            size_t spelled = strcspn(at, " ");
            if (spelled == length && strncasecmp(at, word, length) == 0)
                return unit->scale;
            at += spelled;
        }
    return 0;
}

/* Parses one number with its unit, and advances `text`. Returns -1 if it is malformed, and more
 * than LARGEST if it is too large. `scale` holds the previous term's unit, which this term's must
 * be smaller than, and is updated. */
static int64_t read_term(const struct quantity *quantity, const char **text, int64_t *scale)
{
    const char *at = *text;
    __int128 digits = 0;
    __int128 divisor = 1;
    if (!isdigit((unsigned char)at[at[0] == '.']))
        return -1;
    for (; isdigit((unsigned char)*at); at++)
        digits = digits > LARGEST ? digits : digits * 10 + (*at - '0');
    __int128 fraction = 0;
    if (*at == '.')
        for (at++; isdigit((unsigned char)*at); at++)
            if (divisor < LARGEST) {
                fraction = fraction * 10 + (*at - '0');
                divisor *= 10;
            }

    const char *word = at + strspn(at, " \t");
    for (at = word; isalpha((unsigned char)*at);)
        at++;
    int64_t previous = *scale;
    *scale = at > word ? unit_scale(quantity, word, (size_t)(at - word)) : quantity->default_scale;
    bool bare_in_sum = at == word && (*at || previous != INT64_MAX);
    if (*scale == 0 || *scale >= previous || bare_in_sum || (*scale == 1 && fraction > 0))
        return -1;
    *text = at + strspn(at, " \t");
    __int128 value = digits * *scale + (fraction * *scale + divisor - 1) / divisor;
    return value > LARGEST ? LARGEST + 1 : (int64_t)value;
}

static bool malformed(const struct quantity *quantity, const char *text, struct error *error)
{
    const char *comma = strchr(text, ',');
    if (!comma || comma == text || !isdigit((unsigned char)comma[1]))
        return fail(error, "\"%s\" is not a %s; write it like %s, or unlimited", text,
                    quantity->noun, quantity->example);
    int head = (int)(comma - text);
    if (strspn(comma + 1, "0123456789") == 3)
        return fail(error, "\"%s\" has a comma; write %.*s%s or %.*s.%s", text, head, text,
                    comma + 1, head, text, comma + 1);
    return fail(error, "\"%s\" has a decimal comma; write %.*s.%s", text, head, text, comma + 1);
}

static bool too_small(enum value_type type, const char *text, int64_t number, int64_t least,
                      struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    if (number == 0)
        return fail(error, "0 would allow nothing; write unlimited for no limit");
    if (type == TYPE_SIZE && isdigit((unsigned char)text[strlen(text) - 1]))
        return fail(error, "%s bytes is too small to start a program; did you mean %s%s?", text,
                    text, number < 16384 ? "M" : "K");
    return fail(error, "%s is too small; the least is %s", text, units_format(&arena, type, least));
}

bool units_parse(enum value_type type, const char *text, int64_t least, int64_t *number,
                 struct error *error)
{
    const struct quantity *quantity = &quantities[type];
    *number = UNLIMITED;
    if (text_same_word(text, "unlimited"))
        return true;

    *number = 0;
    const char *at = text;
    int64_t scale = INT64_MAX;
    do {
        int64_t term = read_term(quantity, &at, &scale);
        if (term < 0 || (*at && type != TYPE_TIME))
            return malformed(quantity, text, error);
        *number += term;
        if (*number > LARGEST)
            return fail(error, "%s is too large; write unlimited for no limit", text);
    } while (*at);
    return *number >= least || too_small(type, text, *number, least, error);
}

static const char *decimal(struct arena *arena, int64_t number, int64_t scale, const char *unit)
{
    char *text = text_format(arena, "%" PRId64 ".%09" PRId64, number / scale,
                             number % scale * (SECOND / scale));
    size_t length = strlen(text);
    while (text[length - 1] == '0')
        length--;
    return text_format(arena, "%.*s%s", (int)length - (text[length - 1] == '.'), text, unit);
}

const char *units_format(struct arena *arena, enum value_type type, int64_t number)
{
    const struct quantity *quantity = &quantities[type];
    if (number == UNLIMITED)
        return "unlimited";
    for (const struct unit *unit = quantity->units; number > 0 && unit->scale > 1; unit++)
        if (number % unit->scale == 0 && (unit->scale != MILLISECOND || number < SECOND))
            return text_format(arena, "%" PRId64 "%.*s", number / unit->scale,
                               (int)strcspn(unit->spellings, " "), unit->spellings);
    return decimal(arena, number, quantity->default_scale, type == TYPE_TIME ? "s" : "");
}

static bool read_cpu(const char **text, unsigned long *cpu)
{
    char *end = NULL;
    *text += strspn(*text, " \t");
    if (!isdigit((unsigned char)**text))
        return false;
    *cpu = strtoul(*text, &end, 10);
    *text = end + strspn(end, " \t");
    return *cpu < MAX_CPUS;
}

bool units_parse_cpus(const char *text, struct cpu_list *cpus, struct error *error)
{
    *cpus = (struct cpu_list){0};
    for (const char *at = text;; at++) {
        unsigned long first = 0;
        bool valid = read_cpu(&at, &first);
        unsigned long last = first;
        if (valid && *at == '-') {
            at++;
            valid = read_cpu(&at, &last);
        }
        if (!valid || last < first || (*at && *at != ','))
            return fail(error, "\"%s\" is not a list of processors below %d; write it like 0-3,6",
                        text, MAX_CPUS);
        while (first <= last)
            cpus->has[first++] = true;
        if (!*at)
            return true;
    }
}

const char *units_format_cpus(struct arena *arena, const struct cpu_list *cpus)
{
    strings ranges = {0};
    for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
        int first = cpu;
        if (!cpus->has[first])
            continue;
        while (cpu + 1 < MAX_CPUS && cpus->has[cpu + 1])
            cpu++;
        vec_push(arena, &ranges,
                 cpu > first ? text_format(arena, "%d-%d", first, cpu)
                             : text_format(arena, "%d", first));
    }
    return text_join(arena, &ranges, ",");
}
