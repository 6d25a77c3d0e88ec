/* Reads one input as a policy file. Saving it as Windows does changes nothing; each value reads
 * back the same once it is spelled; and so does all that `explain --format ini` prints. */
#include "backend/backend.h"
#include "cmd/verbs.h"
#include "policy/ini.h"
#include "policy/value.h"
#include "target.h"

#include <inttypes.h>

struct reading {
    struct arena *arena;
    struct error error;
    settings found;
    struct buffer meaning;
};

static void add_item(void *context, enum key_id key, const char *item, unsigned line)
{
    struct reading *r = context;
    struct setting *setting = arena_alloc(r->arena, 1, sizeof *setting);
    *setting = (struct setting){.key = key, .clears = !item, .text = ""};
    assert(key < KEY_COUNT && line > 0);
    if (item && !value_parse(r->arena, item, (struct item_context){.base = "/usr", .home = "/etc"},
                             setting, &r->error))
        return;
    vec_push(r->arena, &r->found, setting);
    buffer_format(r->arena, &r->meaning, "%s <%s> <%s> %" PRId64 " %d%d%d%d\n", key_get(key)->name,
                  setting->text, setting->second ? setting->second : "", setting->number,
                  setting->clears, setting->optional, setting->pattern, setting->writable);
}

static struct reading *read_text(struct arena *arena, const char *text, size_t length)
{
    struct reading *r = arena_alloc(arena, 1, sizeof *r);
    struct buffer content = {0};
    r->arena = arena;
    buffer_add(arena, &r->meaning, "", 0);
    buffer_add(arena, &content, text, length);
    bool accepted = ini_read(arena, "sbx.ini", content, add_item, NULL, r, &r->error);
    check_error(accepted, &r->error);
    return r;
}

static void check_windows(struct arena *arena, const char *text, const struct reading *clean)
{
    struct buffer saved = {0};
    buffer_format(arena, &saved, "\xef\xbb\xbf");
    for (const char *at = text; *at; at++)
        buffer_add(arena, &saved, *at == '\n' ? "\r\n" : at, *at == '\n' ? 2 : 1);
    const struct reading *again = read_text(arena, saved.data, saved.length);
    check_same(again->error.text, clean->error.text);
    check_same(again->meaning.data, clean->meaning.data);
}

static void check_spelling(struct arena *arena, const struct reading *first)
{
    struct buffer text = {0};
    buffer_add(arena, &text, "", 0);
    vec_each (item, &first->found) {
        const struct key *key = key_get((*item)->key);
        buffer_format(arena, &text, "[%s]\n%s = %s\n", key->section, key->name,
                      (*item)->clears ? (*item)->written ? (*item)->written : ""
                                      : value_format(arena, *item, NULL));
    }
    const struct reading *again = read_text(arena, text.data, text.length);
    check_same(again->error.text, "");
    check_same(again->meaning.data, first->meaning.data);
}

/* NULL if the policy is refused. Patterns are not looked for, or one could walk the whole disk. */
static const char *explained(struct arena *arena, const char *text, struct error *error)
{
    AUTO_CLOSE int fd = file_holding(text, strlen(text));
    struct policy_request request = {.ignore_variables = true};
    struct plan_request nothing = {0};
    struct machine machine = {.landlock_abi = 9};
    struct policy_layers layers;
    struct policy policy;
    struct plan plan;
    vec_push(arena, &request.policies, name_of(arena, fd));
    if (!layers_load(arena, &request, &layers, error))
        return NULL;
    policy_merge(arena, &layers, 0, 0, &policy);
    if (!plan_make(arena, &policy, &nothing, &machine, backends[0], &plan, error))
        return NULL;

    AUTO_FREE char *printed = NULL;
    size_t length = 0;
    FILE *real = stdout;
    stdout = open_memstream(&printed, &length);
    bool whole = explain_ini(&plan, error);
    fclose(stdout);
    stdout = real;
    return whole ? text_copy(arena, printed) : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    const char *text = text_slice(&arena, (const char *)data, size);
    const struct reading *first = read_text(&arena, text, size);
    if (strlen(text) < size || strpbrk(text, "\r\xfe\xff"))
        return 0;
    check_windows(&arena, text, first);
    if (first->error.count > 0 || first->found.count == 0)
        return 0;
    check_spelling(&arena, first);

    struct error error = {0};
    const char *once = explained(&arena, text, &error);
    check_error(once != NULL, &error);
    const char *twice = once ? explained(&arena, once, &error) : NULL;
    if (once)
        check_same(once, twice ? twice : error.text);
    return 0;
}
