/* The lines that an audit adds to --summary; see report.h. */
#include "run/report.h"

#include <inttypes.h>

enum {
    MAX_NAMES = 50
};

static const char *listing(struct arena *arena, const char *title, const strings *names)
{
    struct buffer line = {0};
    buffer_format(arena, &line, "%s:%s", title, names->count ? "" : " none");
    for (size_t i = 0; i < names->count && i < MAX_NAMES; i++)
        buffer_format(arena, &line, "%s %s", i ? "," : "", names->items[i]);
    if (names->count > MAX_NAMES)
        buffer_format(arena, &line, " and %zu more", names->count - MAX_NAMES);
    return line.data;
}

strings report_audit_summary(struct arena *arena, const struct outcome *outcome)
{
    const struct audit_result *audit = &outcome->audit;
    strings lines = {0};
    if (!audit->known)
        return lines;
    strings_add(arena, &lines, listing(arena, "programs run", &audit->programs),
                listing(arena, "hosts reached", &audit->hosts));
    vec_each (refusal, &outcome->refusals)
        vec_push(arena, &lines,
                 text_format(arena, "refused: %s %s%s%s", refusal->kind, refusal->target,
                             refusal->program ? ", by " : "",
                             refusal->program ? refusal->program : ""));
    if (outcome->refusals.count == 0)
        vec_push(arena, &lines, "refused: nothing");
    return lines;
}
