/* Prints what --explain-denials found; see verbs.h. */
#include "cmd/verbs.h"

#include <stdio.h>

static const char *remark(struct arena *arena, const struct refusal *refusal)
{
    const char *survived = refusal->survived ? "; the command survived this" : "";
    if (refusal->withheld)
        return text_format(arena, ", which is %s, so no line is offered%s", refusal->withheld,
                           survived);
    return text_format(arena, "%s%s", refusal->allow ? "" : ", which no line allows", survived);
}

/* A process may exit with 0 though it could not do its work. So if the command failed and nothing
 * else explains that, the refusals that were survived get their lines too. */
static bool offers_survived(const struct outcome *outcome)
{
    vec_each (refusal, &outcome->refusals)
        if (!refusal->survived)
            return false;
    return outcome->verdict != VERDICT_OK && outcome->verdict != VERDICT_DENIED;
}

void print_refusals(const struct outcome *outcome)
{
    AUTO_ARENA struct arena arena = {0};
    strings printed = {0};
    bool all = offers_survived(outcome);
    say(outcome->refusals.count
            ? "these were refused:"
            : "nothing was refused; some denials cannot be observed, and sbx(1) lists them");
    vec_each (refusal, &outcome->refusals)
        if (text_equal(refusal->kind, "variable"))
            say("  variable %s, which is set outside but is not passed in", refusal->target);
        else
            say("  %s %s (%llu time%s)%s", refusal->kind, refusal->target,
                (unsigned long long)refusal->count, refusal->count == 1 ? "" : "s",
                remark(&arena, refusal));
    /* Without "sbx:", so that the lines can be pasted as they are. */
    for (enum key_id key = 0; key < KEY_COUNT; key++)
        vec_each (refusal, &outcome->refusals) {
            if (!refusal->allow || (refusal->survived && !all) ||
                strings_have(&printed, refusal->allow) ||
                !text_starts(refusal->allow, text_format(&arena, "%s =", key_get(key)->name)))
                continue;
            if (printed.count == 0)
                say("to allow them, add to the policy:");
            if (!strings_have(&printed, key_get(key)->section))
                fprintf(stderr, "[%s]\n", key_get(key)->section);
            fprintf(stderr, "%s\n", text_printable(&arena, refusal->allow));
            vec_push(&arena, &printed, key_get(key)->section);
            vec_push(&arena, &printed, refusal->allow);
        }
}
