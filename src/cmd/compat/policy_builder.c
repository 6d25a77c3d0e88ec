/* Builds a policy in code; see policy_builder.h. */
#include "cmd/compat/policy_builder.h"

#include "base/path.h"
#include "policy/units.h"
#include "policy/value.h"
#include "run/open_host_file.h"

bool policy_builder_open(struct arena *arena, struct policy_builder *builder, struct error *error)
{
    static const struct override start[] = {
        {KEY_DISCOVER, "no", "sbx"}, {KEY_BACKEND, "native", "sbx"},
        {KEY_ROOT, "empty", "sbx"},  {KEY_READ, NULL, "sbx"},
        {KEY_WRITE, NULL, "sbx"},    {KEY_ENV_INHERIT, "none", "sbx"},
    };
    struct policy_request request = {.ignore_variables = true};
    for (size_t i = 0; i < COUNT(start); i++)
        vec_push(arena, &request.overrides, start[i]);
    *builder = (struct policy_builder){.arena = arena};
    if (!layers_load(arena, &request, &builder->layers, error))
        return false;
    builder->cwd = builder->layers.cwd;
    builder->layers.cwd = builder->layers.project = "/";
    return true;
}

const char *policy_builder_path(const struct policy_builder *builder, const char *path)
{
    return path_join(builder->arena, builder->cwd, path);
}

struct setting *policy_builder_add(struct policy_builder *builder, enum key_id key,
                                   const char *option, const char *text)
{
    struct setting *setting = arena_alloc(builder->arena, 1, sizeof *setting);
    *setting = (struct setting){
        .key = key,
        .origin = {.kind = FROM_FLAG, .name = option, .layer = builder->layers.count - 1},
        .text = text,
        .written = text};
    vec_push(builder->arena, &builder->layers.stack, setting);
    return setting;
}

void policy_builder_number(struct policy_builder *builder, enum key_id key, const char *option,
                           int64_t number)
{
    const char *text = units_format(builder->arena, key_get(key)->type, number);
    policy_builder_add(builder, key, option, text)->number = number;
}

bool policy_builder_parse(struct policy_builder *builder, enum key_id key, const char *option,
                          const char *text, struct error *error)
{
    struct item_context context = {.base = builder->cwd, .literal = true};
    struct error cause = {0};
    return value_parse(builder->arena, text, context,
                       policy_builder_add(builder, key, option, text), &cause) ||
           fail_with(error, option, &cause);
}

struct setting *policy_builder_mount(struct policy_builder *builder, const char *option,
                                     const char *source, const char *place, bool writable)
{
    struct setting *setting = policy_builder_add(builder, KEY_MOUNT, option, source);
    setting->second = place;
    setting->writable = writable;
    setting->verbatim = true;
    return setting;
}

struct setting *policy_builder_directory(struct policy_builder *builder, const char *option,
                                         const char *place, bool writable)
{
    struct setting *setting = policy_builder_add(builder, KEY_TMPFS, option, place);
    setting->writable = writable;
    setting->verbatim = true;
    return setting;
}

bool policy_builder_share_network(struct policy_builder *builder, const char *option,
                                  struct error *error)
{
    return policy_builder_parse(builder, KEY_NETWORK, option, "host", error) &&
           policy_builder_parse(builder, KEY_WAIVE, option, "host_sockets", error);
}

void policy_builder_finish(const struct policy_builder *builder, struct policy *policy)
{
    policy_merge(builder->arena, &builder->layers, 0, 0, policy);
    /* These are a developer's files, such as .git, which mean nothing in a judge's directory. */
    policy->values[KEY_PROTECT].count = 0;
}

bool policy_builder_open_result(const struct policy_builder *builder, const strings *writable,
                                const struct run_options *options, const char *option,
                                const char *name, struct report_file *result, struct error *error)
{
    struct arena *arena = builder->arena;
    struct policy policy = {.layers = &builder->layers};
    vec_each (path, writable) {
        struct setting *setting = arena_alloc(arena, 1, sizeof *setting);
        *setting = (struct setting){.key = KEY_WRITE,
                                    .text = path_join(arena, builder->layers.project, *path)};
        vec_push(arena, &policy.values[KEY_WRITE], setting);
    }
    return report_file_open(arena, &builder->layers, &policy, options, option,
                            policy_builder_path(builder, name), result, error) &&
           (hostfile_empty(result->fd) || fail_errno(error, "%s: cannot empty %s", option, name));
}
