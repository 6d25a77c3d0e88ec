/* How a command reaches a session; see exec_spec.h. */
#include "cmd/session/exec_spec.h"

#include "base/os_compat.h"
#include "policy/secret_mask.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum {
    NONE = -1
};

#define IN_LIMITS(member) ((int)offsetof(struct limits, member))

/* The limits that one command may tighten, and where a spec keeps each. */
static const struct command_limit {
    enum key_id key;
    int offset; /* in struct limits */
    int resource;
} command_limits[] = {
    {KEY_TIMEOUT, IN_LIMITS(timeout), NONE},
    {KEY_CPU_TIME, IN_LIMITS(cpu_time), NONE},
    {KEY_GRACE, IN_LIMITS(grace), NONE},
    {KEY_MEMORY, IN_LIMITS(memory_bytes), NONE},
    {KEY_OUTPUT_SIZE, IN_LIMITS(output_bytes), NONE},
    {KEY_FILE_SIZE, IN_LIMITS(file_bytes), RLIMIT_FSIZE},
    {KEY_OPEN_FILES, NONE, RLIMIT_NOFILE},
    {KEY_STACK, NONE, RLIMIT_STACK},
    {KEY_CORE, NONE, RLIMIT_CORE},
    {KEY_ADDRESS_SPACE, NONE, RLIMIT_AS},
};

static const struct command_limit *find_limit(enum key_id key)
{
    for (size_t i = 0; i < COUNT(command_limits); i++)
        if (command_limits[i].key == key)
            return &command_limits[i];
    return NULL;
}

/* The index of a resource's limit, or the count if there is none. */
static size_t find_rlimit(const struct spec_options *options, int resource)
{
    size_t i = 0;
    while (i < options->rlimit_count && (int)options->rlimits[i].resource != resource)
        i++;
    return i;
}

static int64_t get_limit(const struct spec_options *options, const struct command_limit *limit)
{
    size_t i = find_rlimit(options, limit->resource);
    int64_t value = i < options->rlimit_count ? options->rlimits[i].value : UNLIMITED;
    if (limit->offset != NONE)
        memcpy(&value, (const char *)&options->limits + limit->offset, sizeof value);
    return value;
}

static void set_limit(struct spec_options *options, const struct command_limit *limit,
                      int64_t value)
{
    size_t i = find_rlimit(options, limit->resource);
    if (limit->offset != NONE)
        memcpy((char *)&options->limits + limit->offset, &value, sizeof value);
    if (limit->resource == NONE || (i == options->rlimit_count && value == UNLIMITED))
        return;
    options->rlimits[i] = (struct resource_limit){(resource_id)limit->resource, value};
    options->rlimit_count += i == options->rlimit_count;
}

bool exec_params_allow(enum key_id key)
{
    return find_limit(key) || key == KEY_OUTPUT_OVERFLOW || key == KEY_WORKDIR || key == KEY_ENV;
}

/* Adds each list to `description`, or else reads each from it. */
static void exchange_lists(struct arena *arena, fields *description, bool reading,
                           struct plan_summary *summary, strings *writable_dirs,
                           struct run_inputs *inputs)
{
    const struct {
        const char *name;
        strings *items;
    } lists[] = {
        {"writable_dir", writable_dirs},
        {"quarantine", &summary->quarantine},
        {"missing_protected", &summary->missing_protected},
        {"git_config", &summary->git.configs},
        {"git_protected", &summary->git.protected},
        {"git_hidden", &summary->git.hidden},
        {"input_file", &inputs->files},
        {"input_role", &inputs->roles},
        {"input_search", &inputs->search},
        {"input_workdir", &inputs->workdirs},
        {"input_source", &inputs->mount_sources},
        {"input_place", &inputs->mount_places},
    };
    for (size_t i = 0; i < COUNT(lists); i++)
        if (reading)
            *lists[i].items = fields_all(arena, description, lists[i].name);
        else
            fields_add_all(arena, description, lists[i].name, lists[i].items);
}

static const char *field_name(struct arena *arena, const char *prefix, enum key_id item)
{
    return text_format(arena, "%s.%s", prefix, key_get(item)->name);
}

fields exec_params_describe(const struct supervisor *session)
{
    struct arena *arena = session->arena;
    struct plan_summary *summary = session->summary;
    strings writable_dirs = session->writable_dirs;
    struct run_inputs inputs = {0};
    fields description = {0};
    overwrite_add_policy(arena, &inputs, session->layers, session->policy);
    exchange_lists(arena, &description, false, summary, &writable_dirs, &inputs);
    for (enum key_id item = 0; item < ITEM_COUNT; item++) {
        const struct enforcement *enforced = &summary->enforced[item];
        if (enforced->mechanism)
            fields_add(arena, &description, field_name(arena, "enforced", item),
                       enforced->mechanism);
        if (enforced->waived)
            fields_add(arena, &description, "waived", key_get(item)->name);
    }
    vec_each (mount, &session->plan->mounts)
        if (mount->kind == MOUNT_WRITE && mount->source)
            fields_add(arena, &description, "writable", mount->source);
    if (session->plan->cgroup_path)
        fields_add(arena, &description, "cgroup", session->plan->cgroup_path);
    if (summary->git.top) {
        fields_add(arena, &description, "git_top", summary->git.top);
        fields_add(arena, &description, "git_index", summary->git.index);
        fields_add_number(arena, &description, "git_sha256", summary->git.hash_size == 32);
        fields_add_number(arena, &description, "git_read_only", summary->git.read_only);
    }
    return description;
}

void exec_params_read(const fields *description, struct supervisor *s, struct run_options *options)
{
    struct arena *arena = s->arena;
    struct plan_summary *summary = s->summary = arena_alloc(arena, 1, sizeof *summary);
    strings waived = fields_all(arena, description, "waived");
    fields lists = *description;
    exchange_lists(arena, &lists, true, summary, &s->writable_dirs, &options->inputs);
    options->writable_dirs = s->writable_dirs;
    summary->backend = backends[0];
    summary->git.top = fields_get(description, "git_top", NULL);
    summary->git.index = fields_get(description, "git_index", NULL);
    summary->git.hash_size = fields_number(description, "git_sha256", 0) ? 32 : 20;
    summary->git.read_only = fields_number(description, "git_read_only", 0);
    for (enum key_id item = 0; item < ITEM_COUNT; item++)
        summary->enforced[item] = (struct enforcement){
            .mechanism = fields_get(description, field_name(arena, "enforced", item), NULL),
            .waived = strings_have(&waived, key_get(item)->name)};

    /* A protected name that an earlier command created has been reported already. */
    strings missing = {0};
    vec_each (path, &summary->missing_protected)
        if (lstat(*path, &(struct stat){0}) < 0)
            vec_push(arena, &missing, *path);
    summary->missing_protected = missing;
}

/* Unless `add`, only a variable that is already there is set. */
static void set_variable(struct arena *arena, strings *environment, const char *assignment,
                         bool add)
{
    size_t name = strcspn(assignment, "=") + 1;
    vec_each (entry, environment)
        if (strncmp(*entry, assignment, name) == 0) {
            *entry = assignment;
            return;
        }
    if (add)
        vec_push(arena, environment, assignment);
}

/* The session's variables that hold a placeholder. */
static fields find_masked(struct arena *arena, const strings *environment)
{
    fields masked = {0};
    vec_each (entry, environment) {
        size_t length = strcspn(*entry, "=");
        if (strstr(*entry + length, PLACEHOLDER_PREFIX))
            fields_add(arena, &masked, text_slice(arena, *entry, length), *entry + length + 1);
    }
    return masked;
}

/* Applies an item of `env`. As in a run, the value of a secret is replaced by its placeholder. That
 * works only for the secrets that are in this process's own environment. */
static void add_variable(struct arena *arena, strings *environment, const fields *masked,
                         const char *item)
{
    const char *name = text_slice(arena, item, strcspn(item, "="));
    const char *value =
        strchr(item, '=') ? strchr(item, '=') + 1 : fields_get(masked, name, getenv(name));
    replacements masks = {0};
    vec_each (variable, masked)
        secret_add_mask(arena, &masks, getenv(variable->name), variable->value);
    if (value)
        set_variable(arena, environment,
                     text_format(arena, "%s=%s", name, secret_mask(arena, value, &masks)), true);
}

static bool apply_limit(const struct setting *setting, const struct spec_options *session,
                        struct supervisor *s, struct error *error)
{
    const struct command_limit *limit = find_limit(setting->key);
    struct enforcement *enforced = &s->summary->enforced[setting->key];
    int64_t most = get_limit(session, limit);
    if (setting->number > most)
        return fail_setting(
            error, setting, "%s is more than the session's %s; a command can only tighten a limit",
            setting->text, units_format(s->arena, key_get(setting->key)->type, most));
    if (setting->key == KEY_MEMORY && setting->number != UNLIMITED &&
        session->limits.swap_bytes == UNLIMITED && !session->controllers)
        return fail_setting(error, setting,
                            "the watchdog limits memory and swap together, so the session's swap "
                            "needs a size");
    set_limit(&s->spec->options, limit, setting->number);
    if (!enforced->mechanism && setting->number != UNLIMITED)
        enforced->mechanism = backend_mechanism(s->summary->backend, setting->key)->name;
    return true;
}

/* Commands run side by side, so each gets a directory of its own, which its init makes. */
static void offer_artifacts(struct arena *arena, struct spec *spec)
{
    spec->options.artifacts = true;
    spec->private_tmp = text_format(arena, "/dev/shm/sbx-%s", system_unique_name(arena));
    set_variable(arena, &spec->environment,
                 text_format(arena, "SBX_ARTIFACTS=%s", spec_artifacts_dir(arena, spec)), true);
}

bool exec_params_apply(const struct policy_layers *layers, struct supervisor *s,
                       struct error *error)
{
    struct spec *spec = s->spec;
    const struct spec_options session = spec->options;
    size_t before = error->count;
    fields masked = find_masked(s->arena, &spec->environment);
    spec->argv = s->options->argv;
    spec->options.in_session = true;
    vec_each (item, &layers->stack)
        if ((*item)->key == KEY_WORKDIR) {
            spec->workdir = (*item)->text;
            set_variable(s->arena, &spec->environment,
                         text_format(s->arena, "PWD=%s", spec->workdir), false);
        }
    vec_each (item, &layers->stack) {
        const struct setting *setting = *item;
        if (find_limit(setting->key))
            apply_limit(setting, &session, s, error);
        else if (setting->key == KEY_OUTPUT_OVERFLOW)
            spec->options.limits.truncate_output = setting->number == OVERFLOW_TRUNCATE;
        else if (setting->key == KEY_ENV)
            add_variable(s->arena, &spec->environment, &masked, setting->text);
    }
    if (s->options->artifacts)
        offer_artifacts(s->arena, spec);
    return error->count == before;
}

bool exec_params_merge(const struct spec *received, const int fds[STREAM_FDS], struct spec *spec)
{
    const struct spec_options *asked = &received->options;
    struct spec_options *options = &spec->options;
    for (size_t i = 0; i < COUNT(command_limits); i++) {
        const struct command_limit *limit = &command_limits[i];
        int64_t value = get_limit(asked, limit);
        if (value < key_get(limit->key)->least)
            return false;
        set_limit(options, limit, smaller(value, get_limit(options, limit)));
    }
    options->has_terminal = asked->has_terminal;
    options->foreground = asked->has_terminal && asked->foreground;
    options->modes = asked->modes;
    options->window = asked->window;
    options->artifacts = asked->artifacts;
    if (asked->artifacts)
        spec->private_tmp = received->private_tmp;
    if (asked->observe) {
        options->observe = true;
        options->notifying = asked->notifying;
        memcpy(spec->filters, received->filters, sizeof spec->filters);
    }
    spec->argv = received->argv;
    spec->environment = received->environment;
    spec->workdir = received->workdir;
    spec->fds = received->fds;
    if (spec->argv.count == 0 || spec->fds.count != STREAM_FDS)
        return false;
    for (int number = 0; number < STREAM_FDS; number++) {
        struct fd_mapping *mapping = &spec->fds.items[number];
        bool terminal = mapping->fd == FD_TERMINAL;
        if (terminal ? !options->has_terminal : *fds < 0)
            return false;
        *mapping = (struct fd_mapping){.number = number, .fd = terminal ? FD_TERMINAL : *fds++};
    }
    return true;
}
