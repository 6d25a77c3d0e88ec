/* The numbers and paths of other tools' command lines; see option_values.h. */
#include "cmd/compat/option_values.h"

#include "base/path.h"
#include "policy/keys.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Both leave room for the sums that are made of them. */
#define MOST_UNITS (INT64_C(1) << 60)
#define MOST_SECONDS 1e9

bool option_values_number(const char *option, const char *text, int64_t most, int64_t *number,
                          struct error *error)
{
    unsigned long long value = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || value > (unsigned long long)most)
        return fail(error, "%s: \"%s\" is not a whole number from 0 to %" PRId64, option, text,
                    most);
    *number = (int64_t)value;
    return true;
}

bool option_values_limit(const char *option, const char *text, int64_t unit, int64_t *limit,
                         struct error *error)
{
    int64_t number = 0;
    if (!option_values_number(option, text, MOST_UNITS / unit, &number, error))
        return false;
    *limit = number ? number * unit : UNLIMITED;
    return true;
}

bool option_values_seconds(const char *option, const char *text, nanos *time, struct error *error)
{
    char *end = NULL;
    double seconds = strtod(text, &end);
    if (!*text || *end || text[strspn(text, "0123456789.eE+-")] || seconds < 0 ||
        seconds > MOST_SECONDS)
        return fail(error, "%s: \"%s\" is not a number of seconds, such as 1.5", option, text);
    *time = larger((nanos)(seconds * (double)SECOND), seconds > 0);
    return true;
}

bool option_values_place(struct arena *arena, const char *option, const char *text,
                         const char **place, struct error *error)
{
    *place = path_join(arena, "/", text);
    if (strlen(*place) >= PATH_MAX)
        return fail(error, "%s: the path is too long", option);
    return (*text && !strstr(*place, "/../") && !text_ends(*place, "/..")) ||
           fail(error, "%s: \"%s\" is not usable; write a path without ..", option, text);
}

bool option_values_is_reserved(const char *place)
{
    return text_equal(place, "/") || path_within(place, "/proc") ||
           (path_within(place, "/dev") && !path_within(place, "/dev/shm"));
}
