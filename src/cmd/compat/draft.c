/* A policy that a front writes in code; see draft.h. */
#include "cmd/compat/draft.h"

#include "base/path.h"
#include "policy/units.h"
#include "policy/value.h"
#include "run/hostfile.h"

bool draft_open(struct arena *arena, struct draft *draft, struct error *error)
{
    static const struct override start[] = {
        {KEY_DISCOVER, "no", "sbx"}, {KEY_BACKEND, "native", "sbx"},
        {KEY_ROOT, "empty", "sbx"},  {KEY_READ, NULL, "sbx"},
        {KEY_WRITE, NULL, "sbx"},    {KEY_ENV_INHERIT, "none", "sbx"},
    };
    struct policy_request request = {.ignore_variables = true};
    for (size_t i = 0; i < COUNT(start); i++)
        vec_push(arena, &request.overrides, start[i]);
    *draft = (struct draft){.arena = arena};
    if (!layers_load(arena, &request, &draft->layers, error))
        return false;
    draft->cwd = draft->layers.cwd;
    draft->layers.cwd = draft->layers.project = "/";
    return true;
}

const char *draft_path(const struct draft *draft, const char *path)
{
    return path_join(draft->arena, draft->cwd, path);
}

struct setting *draft_add(struct draft *draft, enum key_id key, const char *option,
                          const char *text)
{
    struct setting *setting = arena_alloc(draft->arena, 1, sizeof *setting);
    *setting = (struct setting){
        .key = key,
        .origin = {.kind = FROM_FLAG, .name = option, .layer = draft->layers.count - 1},
        .text = text,
        .written = text};
    vec_push(draft->arena, &draft->layers.stack, setting);
    return setting;
}

struct setting *draft_number(struct draft *draft, enum key_id key, const char *option,
                             int64_t number)
{
    struct setting *setting =
        draft_add(draft, key, option, units_format(draft->arena, key_get(key)->type, number));
    setting->number = number;
    return setting;
}

bool draft_parse(struct draft *draft, enum key_id key, const char *option, const char *text,
                 struct error *error)
{
    struct item_context context = {.base = draft->cwd, .literal = true};
    struct error cause = {0};
    return value_parse(draft->arena, text, context, draft_add(draft, key, option, text), &cause) ||
           fail_with(error, option, &cause);
}

struct setting *draft_mount(struct draft *draft, const char *option, const char *source,
                            const char *place, bool writable)
{
    struct setting *setting = draft_add(draft, KEY_MOUNT, option, source);
    setting->second = place;
    setting->writable = writable;
    setting->verbatim = true;
    return setting;
}

struct setting *draft_directory(struct draft *draft, const char *option, const char *place,
                                bool writable)
{
    struct setting *setting = draft_add(draft, KEY_TMPFS, option, place);
    setting->writable = writable;
    setting->verbatim = true;
    return setting;
}

bool draft_share_network(struct draft *draft, const char *option, struct error *error)
{
    return draft_parse(draft, KEY_NETWORK, option, "host", error) &&
           draft_parse(draft, KEY_WAIVE, option, "host_sockets", error);
}

void draft_finish(const struct draft *draft, struct policy *policy)
{
    policy_merge(draft->arena, &draft->layers, 0, 0, policy);
    /* These are a developer's files, such as .git, which mean nothing in a judge's directory. */
    policy->values[KEY_PROTECT].count = 0;
}

bool draft_open_result(const struct draft *draft, const strings *writable,
                       const struct run_options *options, const char *option, const char *name,
                       struct report_file *result, struct error *error)
{
    struct arena *arena = draft->arena;
    struct policy policy = {.layers = &draft->layers};
    vec_each (path, writable) {
        struct setting *setting = arena_alloc(arena, 1, sizeof *setting);
        *setting = (struct setting){.key = KEY_WRITE,
                                    .text = path_join(arena, draft->layers.project, *path)};
        vec_push(arena, &policy.values[KEY_WRITE], setting);
    }
    return report_file_open(arena, &draft->layers, &policy, options, option,
                            draft_path(draft, name), result, error) &&
           (hostfile_empty(result->fd) || fail_errno(error, "%s: cannot empty %s", option, name));
}
