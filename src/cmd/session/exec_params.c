/* The terms of an exec, and its command; see exec_params.h. */
#include "cmd/session/exec_params.h"
#include "backend/backend.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum {
    NO_RESOURCE = -1
};

#define IN_LIMITS(member) ((int)offsetof(struct limits, member))

/* The limits that one command may tighten, and where a task keeps each. */
static const struct tightened {
    enum key_id key;
    int offset; /* in struct limits, or -1 */
    int resource;
} tightened[] = {
    {KEY_TIMEOUT, IN_LIMITS(timeout), NO_RESOURCE},
    {KEY_CPU_TIME, IN_LIMITS(cpu_time), NO_RESOURCE},
    {KEY_GRACE, IN_LIMITS(grace), NO_RESOURCE},
    {KEY_MEMORY, IN_LIMITS(memory_bytes), NO_RESOURCE},
    {KEY_OUTPUT_SIZE, IN_LIMITS(output_bytes), NO_RESOURCE},
    {KEY_FILE_SIZE, IN_LIMITS(file_bytes), RLIMIT_FSIZE},
    {KEY_OPEN_FILES, -1, RLIMIT_NOFILE},
    {KEY_STACK, -1, RLIMIT_STACK},
    {KEY_CORE, -1, RLIMIT_CORE},
    {KEY_ADDRESS_SPACE, -1, RLIMIT_AS},
};

static const struct tightened *find_tightened(enum key_id key)
{
    for (size_t i = 0; i < COUNT(tightened); i++)
        if (tightened[i].key == key)
            return &tightened[i];
    return NULL;
}

static int64_t *place_of(struct limits *limits, const struct tightened *limit)
{
    return (int64_t *)(void *)((char *)limits + limit->offset);
}

bool exec_params_allow(enum key_id key)
{
    return find_tightened(key) || key == KEY_OUTPUT_OVERFLOW || key == KEY_WORKDIR ||
           key == KEY_ENV;
}

static const char *prefixed(struct arena *arena, const char *prefix, enum key_id key)
{
    return text_format(arena, "%s%s", prefix, key_get(key)->name);
}

static void describe_git(struct arena *arena, const struct git_plan *git, fields *terms)
{
    if (!git->top)
        return;
    fields_add(arena, terms, "git_top", git->top);
    fields_add(arena, terms, "git_index", git->index);
    fields_add_number(arena, terms, "git_sha256", git->hash_size == 32);
    fields_add_all(arena, terms, "git_config", &git->configs);
    fields_add_all(arena, terms, "git_protected", &git->protected);
    fields_add_all(arena, terms, "git_hidden", &git->hidden);
}

static struct git_plan adopt_git(struct arena *arena, const fields *terms)
{
    return (struct git_plan){.top = fields_get(terms, "git_top", NULL),
                             .index = fields_get(terms, "git_index", NULL),
                             .hash_size = fields_number(terms, "git_sha256", 0) ? 32 : 20,
                             .configs = fields_all(arena, terms, "git_config"),
                             .protected = fields_all(arena, terms, "git_protected"),
                             .hidden = fields_all(arena, terms, "git_hidden")};
}

fields exec_params_describe(const struct plan *plan)
{
    struct arena *arena = plan->arena;
    fields terms = {0};
    for (enum key_id item = 0; item < ITEM_COUNT; item++) {
        const struct enforcement *enforced = &plan->enforced[item];
        const struct setting *setting = item < KEY_COUNT ? policy_get(plan->policy, item) : NULL;
        if (setting && !key_get(item)->list &&
            (text_equal(key_get(item)->section, "limits") || item == KEY_TMP_SIZE))
            fields_add(arena, &terms, prefixed(arena, "limit.", item),
                       text_format(arena, "%lld %s", (long long)setting->number, setting->text));
        if (enforced->mechanism)
            fields_add(arena, &terms, prefixed(arena, "enforced.", item), enforced->mechanism);
        if (enforced->waived)
            fields_add(arena, &terms, prefixed(arena, "waived.", item), "");
    }
    fields_add_number(arena, &terms, "change_ids", plan->spec.options.change_ids);
    fields_add_number(arena, &terms, "fork_fails", plan->spec.options.fork_fails);
    fields_add_number(arena, &terms, "follow_forks", plan->spec.options.trace_forks);
    fields_add_all(arena, &terms, "tree", &plan->view.writable_dirs);
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_WRITE && mount->source)
            fields_add(arena, &terms, "writable", mount->source);
    fields_add_all(arena, &terms, "set_aside", &plan->view.quarantine);
    fields_add_all(arena, &terms, "unborn", &plan->view.missing_protected);
    describe_git(arena, &plan->git, &terms);
    return terms;
}

static void add_setting(struct arena *arena, struct policy *policy, struct setting setting)
{
    struct setting *copy = arena_alloc(arena, 1, sizeof *copy);
    *copy = setting;
    vec_push(arena, &policy->values[setting.key], copy);
}

/* A key that this build does not know is none of its business. */
static void adopt_field(const struct field *field, struct policy *policy, struct plan *plan)
{
    const char *dot = strchr(field->name, '.');
    enum key_id item = dot ? key_find(dot + 1) : ITEM_COUNT;
    char *text = NULL;
    if (item < KEY_COUNT && text_starts(field->name, "limit.")) {
        int64_t number = strtoll(field->value, &text, 10);
        add_setting(plan->arena, policy,
                    (struct setting){.key = item, .number = number, .text = text + (*text == ' ')});
    } else if (item < ITEM_COUNT && text_starts(field->name, "enforced.")) {
        plan->enforced[item].mechanism = field->value;
    } else if (item < ITEM_COUNT && text_starts(field->name, "waived.")) {
        plan->enforced[item].waived = true;
    } else if (text_equal(field->name, "tree")) {
        /* So that no link which a command left there is followed out of it. */
        vec_push(plan->arena, &plan->view.writable_dirs, field->value);
        add_setting(plan->arena, policy, (struct setting){.key = KEY_WRITE, .text = field->value});
    } else if (text_equal(field->name, "set_aside")) {
        vec_push(plan->arena, &plan->view.quarantine, field->value);
    } else if (text_equal(field->name, "unborn")) {
        struct stat status;
        if (lstat(field->value, &status) < 0) /* otherwise it is no news */
            vec_push(plan->arena, &plan->view.missing_protected, field->value);
    }
}

static const char *mechanism_of(const struct tightened *limit)
{
    return limit->resource != NO_RESOURCE                         ? "rlimit"
           : limit->key == KEY_OUTPUT_SIZE                        ? "supervisor"
           : limit->key == KEY_TIMEOUT || limit->key == KEY_GRACE ? "timer"
                                                                  : "watchdog";
}

static bool adopt_own(struct setting *setting, const struct policy *session, struct plan *plan,
                      struct error *error)
{
    const struct tightened *limit = find_tightened(setting->key);
    const struct setting *before = policy_get(session, setting->key);
    if (!limit)
        return true;
    if (!policy_tightens(setting, before))
        return fail_setting(error, setting,
                            "%s is more than the session's %s; a command can only tighten a limit",
                            setting->text, before->text);
    if (setting->number == UNLIMITED)
        return true;
    if (setting->key == KEY_MEMORY && policy_number(session, KEY_SWAP) == UNLIMITED)
        return fail_setting(error, setting,
                            "the watchdog limits memory and swap together, so the session's swap "
                            "needs a size");
    if (!plan->enforced[setting->key].mechanism)
        plan->enforced[setting->key].mechanism = mechanism_of(limit);
    return true;
}

bool exec_params_adopt(struct arena *arena, const fields *terms, const struct policy_request *own,
                       struct policy_layers *layers, struct plan *plan, struct error *error)
{
    size_t before = error->count;
    struct policy *policy = arena_alloc(arena, 1, sizeof *policy);
    policy->layers = layers;
    *plan = (struct plan){.arena = arena,
                          .policy = policy,
                          .backend = backends[0],
                          .git = adopt_git(arena, terms),
                          .spec = {.private_tmp = "", .options = {.in_session = true}}};
    vec_each (field, terms)
        adopt_field(field, policy, plan);
    layers_add(arena, own, layers, error);
    vec_each (setting, &layers->stack)
        adopt_own(*setting, policy, plan, error);
    vec_each (setting, &layers->stack)
        vec_push(arena, &policy->values[(*setting)->key], *setting);

    struct spec_options *options = &plan->spec.options;
    options->change_ids = fields_number(terms, "change_ids", 0);
    options->fork_fails = fields_number(terms, "fork_fails", 0);
    options->trace_forks = fields_number(terms, "follow_forks", 0);
    options->limits.truncate_output =
        policy_number(policy, KEY_OUTPUT_OVERFLOW) == OVERFLOW_TRUNCATE;
    for (size_t i = 0; i < COUNT(tightened); i++)
        if (tightened[i].offset >= 0)
            *place_of(&options->limits, &tightened[i]) = policy_number(policy, tightened[i].key);
    return error->count == before;
}

/* These structures are the system's own, and so the same in every build. */
static void add_bytes(struct arena *arena, fields *list, const char *name, const void *bytes,
                      size_t size)
{
    struct buffer text = {0};
    for (size_t i = 0; i < size; i++)
        buffer_format(arena, &text, "%02x", ((const unsigned char *)bytes)[i]);
    fields_add(arena, list, name, text.data);
}

static bool get_bytes(const fields *list, const char *name, void *bytes, size_t size)
{
    const char *text = fields_get(list, name, "");
    if (strlen(text) != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++, text += 2)
        ((unsigned char *)bytes)[i] =
            (unsigned char)strtoul((const char[]){text[0], text[1], '\0'}, NULL, 16);
    return true;
}

size_t exec_params_write_command(const struct plan *plan, fields *command, int fds[PACKET_FDS])
{
    struct arena *arena = plan->arena;
    const struct spec_options *options = &plan->spec.options;
    fields_add_all(arena, command, "argument", &plan->spec.argv);
    vec_each (item, &plan->policy->layers->stack) {
        const struct setting *setting = *item;
        const char *text = setting->text;
        if (find_tightened(setting->key))
            fields_add_number(arena, command, key_get(setting->key)->name, setting->number);
        else if (setting->key == KEY_WORKDIR || (setting->key == KEY_ENV && strchr(text, '=')))
            fields_add(arena, command, key_get(setting->key)->name, text);
        else if (setting->key == KEY_ENV && getenv(text))
            fields_add(arena, command, "env", text_format(arena, "%s=%s", text, getenv(text)));
    }
    if (options->has_terminal) {
        fields_add_number(arena, command, "foreground", options->foreground);
        add_bytes(arena, command, "modes", &options->modes, sizeof options->modes);
        add_bytes(arena, command, "window", &options->window, sizeof options->window);
    }
    size_t count = 0;
    vec_each (passed, &plan->spec.fds) {
        fields_add(arena, command, "stream", passed->fd == FD_TERMINAL ? "terminal" : "sent");
        if (passed->fd != FD_TERMINAL)
            fds[count++] = passed->fd;
    }
    return count;
}

static void tighten_resource(struct spec_options *options, resource_id resource, int64_t value)
{
    size_t i = 0;
    while (i < options->rlimit_count && options->rlimits[i].resource != resource)
        i++;
    if (i == options->rlimit_count)
        options->rlimits[options->rlimit_count++] = (struct resource_limit){resource, UNLIMITED};
    options->rlimits[i].value = smaller(options->rlimits[i].value, value);
}

static bool read_limits(const fields *command, struct spec_options *options)
{
    for (const struct tightened *limit = tightened; limit < tightened + COUNT(tightened); limit++) {
        int64_t value = fields_number(command, key_get(limit->key)->name, UNLIMITED);
        if (value < key_get(limit->key)->least)
            return false;
        if (limit->offset >= 0)
            *place_of(&options->limits, limit) = smaller(*place_of(&options->limits, limit), value);
        if (limit->resource != NO_RESOURCE && value != UNLIMITED)
            tighten_resource(options, (resource_id)limit->resource, value);
    }
    return true;
}

static void set_variable(struct arena *arena, strings *environment, const char *assignment)
{
    size_t name = strcspn(assignment, "=") + 1;
    vec_each (entry, environment)
        if (strncmp(*entry, assignment, name) == 0) {
            *entry = assignment;
            return;
        }
    vec_push(arena, environment, assignment);
}

static bool read_streams(struct arena *arena, const fields *command, const int *fds,
                         struct spec *spec)
{
    struct spec_options *options = &spec->options;
    strings streams = fields_all(arena, command, "stream");
    options->has_terminal = get_bytes(command, "modes", &options->modes, sizeof options->modes) &&
                            get_bytes(command, "window", &options->window, sizeof options->window);
    options->foreground = options->has_terminal && fields_number(command, "foreground", 0);
    spec->fds.count = 0;
    if (streams.count != PACKET_FDS)
        return false;
    for (int number = 0; number < PACKET_FDS; number++) {
        bool terminal = text_equal(streams.items[number], "terminal");
        if (terminal ? !options->has_terminal : *fds < 0)
            return false;
        vec_push(arena, &spec->fds,
                 (struct fd_mapping){.number = number, .fd = terminal ? FD_TERMINAL : *fds++});
    }
    return true;
}

bool exec_params_read_command(struct arena *arena, const fields *command, const int fds[PACKET_FDS],
                              struct spec *spec)
{
    strings assignments = fields_all(arena, command, "env");
    const char *workdir = fields_get(command, "workdir", NULL);
    vec_each (entry, &spec->environment)
        if (workdir && text_starts(*entry, "PWD="))
            *entry = text_format(arena, "PWD=%s", workdir);
    vec_each (assignment, &assignments)
        set_variable(arena, &spec->environment, *assignment);
    spec->argv = fields_all(arena, command, "argument");
    spec->workdir = workdir ? workdir : spec->workdir;
    return spec->argv.count > 0 && read_limits(command, &spec->options) &&
           read_streams(arena, command, fds, spec);
}
