/* Translates isolate's options into a policy; see isolate.h. */
#include "cmd/compat/isolate.h"

#include "base/os_compat.h"
#include "base/path.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FIRST_UID = 60000
};

static void add_limits(const struct isolate_options *options, struct policy_builder *builder)
{
    const struct {
        enum key_id key;
        const char *option;
        int64_t number;
    } limits[] = {
        {KEY_CPU_TIME, "--time", larger(options->time, options->extra_time)},
        {KEY_TIMEOUT, "--wall-time", options->wall_time},
        {KEY_GRACE, "--wall-time", 0},
        {KEY_ADDRESS_SPACE, "--mem", options->address_bytes},
        {KEY_MEMORY, "--cg-mem", options->memory_bytes},
        {KEY_STACK, "--stack", options->stack_bytes},
        {KEY_FILE_SIZE, "--fsize", options->file_bytes},
        {KEY_CORE, "--core", options->core_bytes},
        {KEY_OPEN_FILES, "--open-files", options->open_files},
        {KEY_PROCESSES, "--processes", options->processes},
    };
    for (size_t i = 0; i < COUNT(limits); i++)
        policy_builder_number(builder, limits[i].key, limits[i].option, limits[i].number);
}

/* NAME=VALUE replaces any variable of that name, and NAME alone removes it. */
static void assign(struct arena *arena, strings *variables, const char *text)
{
    size_t length = strcspn(text, "=");
    size_t kept = 0;
    vec_each (variable, variables)
        if (strncmp(*variable, text, length) != 0 || (*variable)[length] != '=')
            variables->items[kept++] = *variable;
    variables->count = kept;
    if (text[length])
        vec_push(arena, variables, text);
}

strings isolate_environment(struct arena *arena, const struct isolate_options *options)
{
    strings variables = {0};
    for (char **entry = environ; options->full_env && *entry; entry++)
        if (strchr(*entry, '='))
            vec_push(arena, &variables, *entry);
    assign(arena, &variables, "LIBC_FATAL_STDERR_=1");
    vec_each (rule, &options->variables) {
        const char *name = text_slice(arena, *rule, strcspn(*rule, "="));
        const char *given = strchr(*rule, '=');
        const char *value = !given ? getenv(name) : given[1] ? given + 1 : NULL;
        assign(arena, &variables, value ? text_format(arena, "%s=%s", name, value) : name);
    }
    return variables;
}

const struct directory_rule *isolate_rule_above(const struct isolate_options *options,
                                                const char *inside)
{
    const struct directory_rule *nearest = NULL;
    vec_each (other, &options->directories)
        if (!text_equal(other->inside, inside) && other->kind != DIRECTORY_DROPPED &&
            path_within(inside, other->inside) &&
            (!nearest || path_within(other->inside, nearest->inside)))
            nearest = other;
    return nearest && nearest->kind == DIRECTORY_BOUND ? nearest : NULL;
}

/* The kernel lets only root show a directory without what is mounted beneath it. */
static bool check_no_mounts(struct arena *arena, const char *source, struct error *error)
{
    strings points = {0};
    if (!path_mounts_beneath(arena, source, &points))
        return fail_errno(error, "--dir: norec: cannot list the mounts");
    return points.count == 0 ||
           fail(error, "--dir: norec is not supported for %s, which has a mount beneath it",
                source);
}

static bool add_bound(const struct isolate_options *options, const struct directory_rule *rule,
                      struct other_permissions *others, struct error *error)
{
    struct arena *arena = others->box->arena;
    const char *source = path_join(arena, others->box->path, rule->outside);
    struct resolved found = path_resolve(arena, "/", source);
    if (found.missing && rule->standard && rule->writable)
        return fail(error, "%s is gone; make the box again with --init", source);
    if (found.missing)
        return (rule->maybe && (found.missing == ENOENT || found.missing == ENOTDIR)) ||
               fail(error, "--dir: cannot use %s: %s", source, strerror(found.missing));
    if (rule->norec && !check_no_mounts(arena, found.path, error))
        return false;
    bool in_box = box_holds(others->box, found.path);
    if (!in_box && !(found.status.st_mode & S_IXOTH) && path_within(options->workdir, rule->inside))
        return fail(error,
                    "--dir: the program cannot start in %s, since %s is closed to others; open it "
                    "with chmod",
                    options->workdir, source);

    /* A link inside the outer mount, like default-java in /usr, cannot be a mount point. */
    const struct directory_rule *outer = isolate_rule_above(options, rule->inside);
    bool shown = outer && text_equal(outer->inside, outer->outside) &&
                 text_equal(rule->inside, rule->outside) && path_within(found.path, outer->inside);
    struct setting *mount = policy_builder_mount(others->builder, "--dir", source,
                                                 shown ? found.path : rule->inside, rule->writable);
    mount->noexec = rule->noexec;
    mount->other_permissions = true;
    if (others->root_caller)
        return true;
    return in_box ? !rule->writable ||
                        other_permissions_protect_links(others, mount, found.path, error)
                  : other_permissions_apply(others, mount, found.path, rule->standard, error);
}

static bool add_directory(const struct isolate_options *options, const struct directory_rule *rule,
                          struct other_permissions *others, struct error *error)
{
    if (rule->kind == DIRECTORY_DROPPED) {
        /* Every sandbox has these two, so an empty read-only directory is the nearest to none. */
        if (text_equal(rule->inside, "/tmp") || text_equal(rule->inside, "/dev/shm"))
            policy_builder_directory(others->builder, "--dir", rule->inside, false);
        return true;
    }
    if (rule->kind == DIRECTORY_BOUND && !add_bound(options, rule, others, error))
        return false;
    if (rule->kind == DIRECTORY_FRESH && !rule->standard)
        policy_builder_directory(others->builder, "--dir", rule->inside, rule->writable)->noexec =
            rule->noexec;
    const struct directory_rule *outer = isolate_rule_above(options, rule->inside);
    if (!outer)
        return true;
    const struct box *box = others->box;
    const char *point = path_join(box->arena, path_join(box->arena, box->path, outer->outside),
                                  path_rest(rule->inside, outer->inside));
    return box_make_directory(box, point) || fail_errno(error, "--dir: cannot make %s", point);
}

bool isolate_add_policy(const struct isolate_options *options, struct other_permissions *others,
                        struct error *error)
{
    struct policy_builder *builder = others->builder;
    int64_t id = FIRST_UID + options->box;
    policy_builder_add(builder, KEY_USER, "--box-id",
                       text_format(builder->arena, "%" PRId64 ":%" PRId64, id, id));
    policy_builder_add(builder, KEY_WORKDIR, "--chdir", options->workdir)->verbatim = true;
    add_limits(options, builder);
    strings variables = isolate_environment(builder->arena, options);
    vec_each (variable, &variables)
        policy_builder_add(builder, KEY_ENV, "--env", *variable);
    vec_each (rule, &options->directories)
        if (!add_directory(options, rule, others, error))
            return false;
    return policy_builder_parse(builder, KEY_SECCOMP, "--run", "strict", error) &&
           (!options->share_net || policy_builder_share_network(builder, "--share-net", error));
}
