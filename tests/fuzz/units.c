/* Reads one input as a size, a time, a count, a share and a list of processors. What is accepted is
 * in range, does not depend on letter case, and reads back the same once it is written. */
#include "policy/units.h"

#include "base/clock.h"
#include "target.h"

#include <ctype.h>

static void check_number(struct arena *arena, enum value_type type, const char *text, int64_t least)
{
    struct error error = {0};
    int64_t number = 0;
    int64_t again = 0;
    bool accepted = units_parse(type, text, least, &number, &error);
    check_error(accepted, &error);

    char *upper = text_copy(arena, text);
    for (char *at = upper; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    bool likewise = units_parse(type, upper, least, &again, &error);
    assert(likewise == accepted && again == number);
    if (!accepted)
        return;
    assert(number == UNLIMITED || (number >= least && number <= INT64_MAX / 4));
    accepted = units_parse(type, units_format(arena, type, number), least, &again, &error);
    assert(accepted && again == number);
}

static void check_processors(struct arena *arena, const char *text)
{
    struct error error = {0};
    struct cpu_list cpus;
    struct cpu_list again;
    bool accepted = units_parse_cpus(text, &cpus, &error);
    check_error(accepted, &error);
    if (!accepted)
        return;
    accepted = units_parse_cpus(units_format_cpus(arena, &cpus), &again, &error);
    assert(accepted && memcmp(&cpus, &again, sizeof cpus) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    const char *text = text_slice(&arena, (const char *)data, size);
    for (enum value_type type = TYPE_SIZE; type <= TYPE_SHARE; type++)
        check_number(&arena, type, text, size % 2 ? 0 : 4096);
    check_processors(&arena, text);
    return 0;
}
