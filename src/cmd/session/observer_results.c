/* What an observer found, as fields; see observer.h. One function describes the layout for both
 * directions, and the fields are read in the order in which they were written. */
#include "cmd/session/observer.h"

#include <stdlib.h>

struct codec {
    struct arena *arena;
    fields list;
    bool decoding;
    size_t at;
};

static const char *text(struct codec *c, const char *value)
{
    if (!c->decoding) {
        fields_add(c->arena, &c->list, value ? "text" : "null", value ? value : "");
        return value;
    }
    const struct field *next = c->at < c->list.count ? &c->list.items[c->at++] : NULL;
    return next && text_equal(next->name, "text") ? next->value : NULL;
}

static int64_t number(struct codec *c, int64_t value)
{
    const char *digits = text(c, text_format(c->arena, "%lld", (long long)value));
    return digits ? strtoll(digits, NULL, 10) : 0;
}

static bool has_ended(const struct codec *c)
{
    return c->decoding && c->at == c->list.count;
}

/* When decoding, it appends to the vector. */
#define LIST(c, vec, code_item)                                                                    \
    for (int64_t count = number(c, (int64_t)(vec)->count), i = 0; i < count && !has_ended(c);      \
         i++) {                                                                                    \
        if ((c)->decoding)                                                                         \
            vec_push((c)->arena, vec, (__typeof__(*(vec)->items)){0});                             \
        code_item(c, &(vec)->items[(c)->decoding ? (vec)->count - 1 : (size_t)i]);                 \
    }

static void string(struct codec *c, const char **item)
{
    *item = text(c, *item);
}

static void refusal(struct codec *c, struct refusal *item)
{
    string(c, &item->kind);
    string(c, &item->target);
    string(c, &item->allow);
    string(c, &item->withheld);
    string(c, &item->program);
    item->count = (uint64_t)number(c, (int64_t)item->count);
    item->survived = number(c, item->survived);
    item->violation = number(c, item->violation);
}

static void change(struct codec *c, struct file_change *item)
{
    string(c, &item->path);
    string(c, &item->verb);
    item->mode = (mode_t)number(c, item->mode);
    item->exists = number(c, item->exists);
    item->size = number(c, item->size);
    item->modified = number(c, item->modified);
}

static void string_list(struct codec *c, strings *items)
{
    LIST(c, items, string)
}

static void layout(struct codec *c, struct outcome *outcome)
{
    struct audit_result *audit = &outcome->audit;
    outcome->lists_changes = number(c, outcome->lists_changes);
    outcome->changes_known = number(c, outcome->changes_known);
    outcome->lists_refusals |= number(c, outcome->lists_refusals) != 0;
    audit->known = number(c, audit->known);
    audit->records = (uint64_t)number(c, (int64_t)audit->records);
    audit->dropped = (uint64_t)number(c, (int64_t)audit->dropped);
    string_list(c, &audit->programs);
    string_list(c, &audit->hosts);
    string_list(c, &outcome->warnings);
    LIST(c, &outcome->refusals, refusal)
    LIST(c, &outcome->changes, change)
}

fields observer_pack(struct arena *arena, struct outcome *outcome)
{
    struct codec codec = {.arena = arena};
    layout(&codec, outcome);
    return codec.list;
}

void observer_unpack(struct arena *arena, const fields *results, struct outcome *outcome)
{
    layout(&(struct codec){.arena = arena, .list = *results, .decoding = true}, outcome);
}
