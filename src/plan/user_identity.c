/* Plans the command's ids and capabilities, and its passwd, group and hosts files. Runs in the
 * supervisor. It parses /etc directly, because NSS would slow every launch and is unreachable
 * inside. */
#include "plan/plan.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_DATABASE_BYTES = 64 << 20,
    FIELD_NAME = 0,
    FIELD_ID = 2,
    FIELD_GROUP = 3,
    FIELD_HOME = 5,
    CAPABILITY_DAC_OVERRIDE = 1,
    CAPABILITY_SETFCAP = 31
};

/* Reads a file from the image, or from the host if there is no image. Returns "" if it is
 * missing. */
static const char *database(const struct plan *plan, const char *path)
{
    const char *root = plan->view.image ? plan->view.image : "/";
    const char *inside = plan->view.image ? path_resolve(plan->arena, root, path).path : path;
    struct buffer text = {0};
    const char *file = path_join(plan->arena, root, inside + 1);
    if (io_read_file(plan->arena, AT_FDCWD, file, MAX_DATABASE_BYTES, &text))
        return text.data;
    if (errno != EFBIG && errno != EISDIR)
        path_note_failure(plan->arena, file);
    return "";
}

static const char *field_of(struct arena *arena, const char *line, int index)
{
    for (; index > 0; index--) {
        line += strcspn(line, ":\n");
        line += *line == ':';
    }
    return text_slice(arena, line, strcspn(line, ":\n"));
}

static const char *find_entry(struct arena *arena, const char *text, int index, const char *value)
{
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n')
        if (text_equal(field_of(arena, line, index), value))
            return line;
    return NULL;
}

/* Reads a number or a name. `*entry` is its line in `text`, or NULL. */
static bool read_id(struct plan *plan, const char *word, const char *text, unsigned *id,
                    const char **entry, struct error *error)
{
    bool numeric = word[strspn(word, "0123456789")] == '\0';
    *entry = find_entry(plan->arena, text, numeric ? FIELD_ID : FIELD_NAME, word);
    const struct setting *setting = policy_get(plan->policy, KEY_USER);
    if (!numeric && !*entry)
        return fail_setting(error, setting,
                            "\"%s\" is not in /etc/passwd or /etc/group; give a number", word);
    unsigned long long number =
        strtoull(numeric ? word : field_of(plan->arena, *entry, FIELD_ID), NULL, 10);
    *id = (unsigned)number;
    return number < UINT32_MAX || fail_setting(error, setting, "%s is too large for an id", word);
}

static bool choose_ids(struct plan *plan, const char *users, const char *groups,
                       struct error *error)
{
    struct spec_options *options = &plan->spec.options;
    const struct setting *setting = policy_get(plan->policy, KEY_USER);
    if (!setting || dependency_is_missing(plan->policy, DEPENDENCY_IMAGE))
        return true;
    strings parts = text_split(plan->arena, setting->text, ":");
    const char *entry = NULL;
    if (!read_id(plan, parts.items[0], users, &options->uid, &entry, error))
        return false;
    const char *group = parts.count > 1 ? parts.items[1]
                        : entry         ? field_of(plan->arena, entry, FIELD_GROUP)
                                        : parts.items[0];
    return read_id(plan, group, groups, &options->gid, &entry, error);
}

static void show_text(struct plan *plan, const char *path, const char *before, const char *added)
{
    const char *newline = *before && !text_ends(before, "\n") ? "\n" : "";
    view_place_text(&plan->view, path, 0644,
                    text_format(plan->arena, "%s%s%s", before, newline, added));
}

static bool is_plain_name(const char *name)
{
    return name && *name && !strpbrk(name, ":\n");
}

/* With `root = system` the file has only the command's entry. Any other root keeps its file, and
 * the entry is appended if missing. Returns the user or group name. */
static const char *show_entry(struct plan *plan, const char *path, const char *text, unsigned id,
                              const char *name, const char *rest)
{
    const char *entry = find_entry(plan->arena, text, FIELD_ID, text_format(plan->arena, "%u", id));
    bool whole = policy_number(plan->policy, KEY_ROOT) != ROOT_SYSTEM;
    if (entry)
        name = field_of(plan->arena, entry, FIELD_NAME);
    else if (!is_plain_name(name) || find_entry(plan->arena, text, FIELD_NAME, name))
        name = "sandbox";
    if (!entry || !whole)
        show_text(plan, path, whole ? text : "",
                  text_format(plan->arena, "%s:x:%u:%s\n", name, id, rest));
    return name;
}

static void show_names(struct plan *plan, const char *users, const char *groups)
{
    struct arena *arena = plan->arena;
    const struct spec_options *options = &plan->spec.options;
    bool system = policy_number(plan->policy, KEY_ROOT) == ROOT_SYSTEM;
    const char *home = plan->view.home && is_plain_name(plan->view.home) ? plan->view.home : "/tmp";
    const char *name =
        show_entry(plan, "/etc/passwd", users, options->uid, getenv("USER"),
                   text_format(arena, "%u::%s:/bin/sh", (unsigned)options->gid, home));
    show_entry(plan, "/etc/group", groups, options->gid, name, "");
    if (policy_get(plan->policy, KEY_USER))
        plan->user_name = name;

    bool shared = !system || policy_number(plan->policy, KEY_NETWORK) == NETWORK_HOST;
    const char *hosts = shared ? database(plan, "/etc/hosts") : "";
    if (plan->gateway.proxy)
        hosts = resolver_local_hosts(plan, hosts);
    /* A resolver that finds no resolv.conf also asks 127.0.0.1. */
    if (plan->gateway.proxy && (system || *database(plan, "/etc/resolv.conf")))
        resolver_use_stub(plan);
    show_text(plan, "/etc/hosts",
              strstr(hosts, "localhost")
                  ? hosts
                  : text_format(arena, "127.0.0.1 localhost\n::1 localhost\n%s", hosts),
              text_format(arena, "127.0.0.1 %s\n", plan->spec.namespaces.hostname));
    if (system)
        show_text(plan, "/etc/nsswitch.conf", "",
                  "passwd: files\ngroup: files\nhosts: files dns\n");
}

/* If HOME differs from the home directory in /etc/passwd, hides the default secrets there too. */
static void hide_in_account_home(struct plan *plan, const char *users)
{
    struct arena *arena = plan->arena;
    const char *home = plan->policy->layers->home;
    const char *entry =
        find_entry(arena, users, FIELD_ID, text_format(arena, "%u", (unsigned)geteuid()));
    const char *own = entry ? path_join(arena, "/", field_of(arena, entry, FIELD_HOME)) : NULL;
    if (!plan->view.reaches_home || !own || !home || text_equal(own, home) ||
        (access(own, X_OK) < 0 && (errno == EACCES || errno == ENOENT)))
        return;
    vec_each (item, &plan->policy->values[KEY_HIDE])
        if ((*item)->origin.layer == 0 && path_within((*item)->text, home))
            view_restrict(&plan->view, MOUNT_HIDE,
                          path_join(arena, own, path_rest((*item)->text, home)), 0, *item);
}

static void choose_capabilities(struct plan *plan)
{
    struct spec_options *options = &plan->spec.options;
    struct stat project;
    if (!plan->backend->mounts) {
        /* Root in a container often builds in another user's checkout. Landlock still applies. */
        if (plan->stays_root && stat(plan->policy->layers->project, &project) == 0 &&
            project.st_uid != 0)
            options->capabilities = UINT64_C(1) << CAPABILITY_DAC_OVERRIDE;
        return;
    }
    vec_each (setting, &plan->policy->values[KEY_CAPABILITIES])
        options->capabilities |= UINT64_C(1) << (*setting)->number;
    /* Mapping uid 0 into a new user namespace requires CAP_SETFCAP. */
    if (plan->nested && options->uid == 0)
        options->capabilities |= UINT64_C(1) << CAPABILITY_SETFCAP;
}

bool plan_identity(struct plan *plan, struct error *error)
{
    struct spec_options *options = &plan->spec.options;
    options->change_ids =
        plan->machine->root_caller && plan->backend->own_mounts && !plan->machine->no_id_map;
    plan->stays_root = plan->machine->root_caller && !options->change_ids;
    options->uid = geteuid();
    options->gid = getegid();
    plan->spec.namespaces.host_uid = options->change_ids ? UNUSED_ID : options->uid;
    plan->spec.namespaces.host_gid = options->change_ids ? UNUSED_ID : options->gid;
    plan->spec.namespaces.hostname = policy_get(plan->policy, KEY_HOSTNAME)->text;

    const char *users = database(plan, "/etc/passwd");
    hide_in_account_home(plan, users);
    if (plan->backend->mounts) {
        const char *groups = database(plan, "/etc/group");
        if (!choose_ids(plan, users, groups, error))
            return false;
        if (policy_number(plan->policy, KEY_ROOT) != ROOT_EMPTY)
            show_names(plan, users, groups);
        if (!plan->stays_root && policy_number(plan->policy, KEY_ROOT) == ROOT_HOST)
            tool_config_copy_ssh_includes(plan);
    } else if (policy_number(plan->policy, KEY_ROOT) == ROOT_SYSTEM) {
        static const char *const names[] = {"/etc/passwd", "/etc/group", "/etc/hosts",
                                            "/etc/nsswitch.conf"};
        for (size_t i = 0; i < COUNT(names); i++)
            view_show(&plan->view, MOUNT_READ, names[i], LAYER_BUILT_IN, NULL);
    }
    choose_capabilities(plan);
    return true;
}
