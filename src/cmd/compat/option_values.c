/* Readers for the values of isolate's and libsandbox's options; see option_values.h. */
#include "cmd/compat/option_values.h"

#include "base/path.h"
#include "policy/keys.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Both leave room for later sums, which must not overflow. */
#define MAX_UNITS (INT64_C(1) << 60)
#define MAX_SECONDS 1e9

bool option_switch(const struct parse *p)
{
    return *(bool *)option_field(p) = true;
}

bool option_text(const struct parse *p)
{
    *(const char **)option_field(p) = *p->value ? p->value : NULL;
    return *p->value || fail(p->error, "%s: the value is empty; is a variable unset?", p->flag);
}

bool option_number(const struct parse *p, const char *text, int64_t most, int64_t *number)
{
    unsigned long long value = strtoull(text, NULL, 10);
    if (!text_consists_of(text, "0123456789") || value > (unsigned long long)most)
        return fail(p->error, "%s: \"%s\" is not a whole number from 0 to %" PRId64, p->flag, text,
                    most);
    *number = (int64_t)value;
    return true;
}

static bool read_limit(const struct parse *p, int64_t unit)
{
    int64_t number = 0;
    if (p->value && !option_number(p, p->value, MAX_UNITS / unit, &number))
        return false;
    *(int64_t *)option_field(p) = number ? number * unit : UNLIMITED;
    return true;
}

bool option_count(const struct parse *p)
{
    return read_limit(p, 1);
}

bool option_kib(const struct parse *p)
{
    return read_limit(p, 1024);
}

bool option_seconds(const struct parse *p)
{
    const char *text = p->value;
    char *end = NULL;
    double seconds = strtod(text, &end);
    if (!text_consists_of(text, "0123456789.eE+-") || *end || seconds < 0 || seconds > MAX_SECONDS)
        return fail(p->error, "%s: \"%s\" is not a number of seconds, such as 1.5", p->flag, text);
    *(nanos *)option_field(p) = larger((nanos)(seconds * (double)SECOND), seconds > 0);
    return true;
}

bool option_place(const struct parse *p, const char *text, const char **place)
{
    *place = path_join(p->arena, "/", text);
    if (strlen(*place) >= PATH_MAX)
        return fail(p->error, "%s: the path is too long", p->flag);
    return (*text && !strstr(*place, "/../") && !text_ends(*place, "/..")) ||
           fail(p->error, "%s: \"%s\" is not usable; write a path without ..", p->flag, text);
}

bool option_is_reserved(const char *place)
{
    return text_equal(place, "/") || path_within(place, "/proc") ||
           (path_within(place, "/dev") && !path_within(place, "/dev/shm"));
}
