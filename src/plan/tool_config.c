/* Keeps the configuration of TLS clients, npm and ssh working where hidden files, private
 * directories or the user namespace would break it. Runs in the supervisor, after view_gather. */
#include "plan/plan.h"

#include "base/io.h"
#include "plan/npmrc.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

/* npm prints this path when `npm config set` fails with EROFS, so the name gives the cause. */
#define NPMRC_COPY "/dev/.config/sbx-hides-your-npmrc/read-only-copy"

enum {
    MAX_CONFIG_BYTES = 1 << 20,
    MAX_INCLUDED_FILES = 64
};

static const char *const ca_variables[] = {
    "SSL_CERT_FILE",           "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",          "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",     "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",          "PIP_CERT",
    "CARGO_HTTP_CAINFO",       "AWS_CA_BUNDLE",
    "NIX_SSL_CERT_FILE",       "DENO_CERT",
    "npm_config_cafile",       "NPM_CONFIG_CAFILE",
    "YARN_HTTPS_CA_FILE_PATH", "CONDA_SSL_VERIFY",
    "BUNDLE_SSL_CA_CERT",      "HTTPLIB2_CA_CERTS",
    "HEX_CACERTS_PATH",        "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
};

static const char *read_config(struct arena *arena, const char *path)
{
    struct buffer text = {0};
    if (!io_read_file(arena, AT_FDCWD, path, MAX_CONFIG_BYTES, &text))
        return "";
    return text.data + text_bom_length(text.data, text.length);
}

/* Returns the effective rule for a real path, among the rules added so far. */
static const struct rule *rule_for(struct plan *plan, const char *path)
{
    view_settle(&plan->view);
    return rules_covering(&plan->view.settled, path);
}

bool tool_config_is_ca_variable(const char *name)
{
    for (size_t i = 0; i < COUNT(ca_variables); i++)
        if (text_equal(name, ca_variables[i]))
            return true;
    return false;
}

static void show_certificates(struct plan *plan, const char *name, const char *path)
{
    struct resolved found = path_resolve(plan->arena, "/", path);
    struct error ignored = {0};
    if (found.missing || !(S_ISREG(found.status.st_mode) || S_ISDIR(found.status.st_mode)) ||
        !writable_dirs_check_links(&plan->view.writable_dirs, &found, NULL, &ignored))
        return;
    const struct rule *rule = rule_for(plan, found.path);
    /* Do not replace a rule on the directory itself, such as the private /tmp. */
    bool taken = text_equal(rule->path, found.path);
    bool shown = rule_shows(plan->arena, rule, found.path, found.path);
    if (!shown && (rule->kind == MOUNT_HIDE || taken))
        vec_push(plan->arena, &plan->view.notices,
                 text_format(plan->arena,
                             "%s names a path that is hidden, so TLS may fail; show it with read",
                             name));
    else if (!shown)
        view_show_found(&plan->view, MOUNT_READ, found, LAYER_BUILT_IN, NULL)->named =
            S_ISREG(found.status.st_mode);
    else if (!plan->view.image) /* a link on the way may lie in a private directory */
        view_note_links(&plan->view, &found, false, NULL);
}

static void show_ca_variables(struct plan *plan)
{
    strings seen = {0};
    vec_each (variable, &plan->variables) {
        if (!variable->inherited || !tool_config_is_ca_variable(variable->name))
            continue;
        strings paths = text_split(plan->arena, variable->value,
                                   text_equal(variable->name, "SSL_CERT_DIR") ? ":" : "");
        vec_each (path, &paths)
            if (**path == '/' && !strings_have(&seen, *path)) {
                vec_push(plan->arena, &seen, *path);
                show_certificates(plan, variable->name, *path);
            }
    }
}

/* Returns the real path of a file in the home directory if only the default policy hides it. */
static const char *hidden_by_default(struct plan *plan, const char *name)
{
    const char *home = plan->policy->layers->home;
    struct stat status;
    if (!plan->view.home || policy_number(plan->policy, KEY_HOME) == HOME_EMPTY ||
        stat(path_join(plan->arena, home, name), &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    const char *path = path_resolve(plan->arena, "/", path_join(plan->arena, home, name)).path;
    vec_each (rule, &plan->view.asked)
        if (rule->kind == MOUNT_HIDE && rule->layer > 0 && path_within(path, rule->path))
            return NULL;
    return rule_for(plan, path)->kind == MOUNT_HIDE ? path : NULL;
}

/* npm lets a variable override the project's own .npmrc, so that file's keys are left out. */
static void set_npm_variables(struct plan *plan, const strings *assignments)
{
    struct arena *arena = plan->arena;
    strings project = npmrc_assignments(
        arena, read_config(arena, path_join(arena, plan->spec.workdir, ".npmrc")));
    const char *overridden = text_format(arena, "\n%s", text_join(arena, &project, "\n"));
    vec_each (assignment, assignments) {
        const char *key = text_slice(arena, *assignment, strcspn(*assignment, "="));
        const char *name = text_format(arena, "npm_config_%s", key);
        bool set = text_ends(key, "[]") || strstr(overridden, text_format(arena, "\n%s=", key));
        vec_each (variable, &plan->variables)
            set |= text_same_word(variable->name, name);
        char *variable = text_format(arena, "npm_config_%s", *assignment);
        /* dash drops a variable with - in its name, and npm reads _ as - outside a scope. */
        for (char *at = variable; *key != '@' && *at != '='; at++)
            if (*at == '-')
                *at = '_';
        if (!set)
            plan_set_variable(plan, variable);
    }
}

static void pass_npm_settings(struct plan *plan)
{
    const char *path = hidden_by_default(plan, ".npmrc");
    strings assignments =
        path ? npmrc_without_credentials(plan->arena, read_config(plan->arena, path))
             : (strings){0};
    if (assignments.count == 0 || plan_variable(plan, "NPM_CONFIG_USERCONFIG") ||
        plan_variable(plan, "npm_config_userconfig"))
        return;
    if (!plan->backend->mounts) {
        set_npm_variables(plan, &assignments);
        return;
    }
    struct buffer copy = {0};
    for (const char *at = text_join(plan->arena, &assignments, "\n"); *at; at++)
        buffer_format(plan->arena, &copy, "%s%c", strchr("\\;#", *at) ? "\\" : "", *at);
    view_place_text(&plan->view, NPMRC_COPY, 0644, text_format(plan->arena, "%s\n", copy.data))
        ->forced = true;
    plan_set_variable(plan, "NPM_CONFIG_USERCONFIG=" NPMRC_COPY);
}

static bool has_preset(const struct policy *policy, const char *name)
{
    vec_each (setting, &policy->layers->stack)
        if ((*setting)->origin.kind == FROM_PRESET && text_equal((*setting)->origin.name, name))
            return true;
    return false;
}

void tool_config_pass_settings(struct plan *plan)
{
    static const char *const mixed[][2] = {
        {"java", ".m2/settings.xml"},
        {"java", ".gradle/gradle.properties"},
        {"python", ".pypirc"},
    };
    show_ca_variables(plan);
    if (policy_number(plan->policy, KEY_ENV_INHERIT) != INHERIT_NONE)
        pass_npm_settings(plan);
    /* These files mix settings and credentials too, but sbx cannot separate them. */
    for (size_t i = 0; i < COUNT(mixed); i++)
        if (has_preset(plan->policy, mixed[i][0]) && hidden_by_default(plan, mixed[i][1]))
            vec_push(plan->arena, &plan->view.notices,
                     text_format(plan->arena,
                                 "~/%s is hidden because it can hold credentials, so its settings "
                                 "do not apply; to show all of it, add read = ~/%s",
                                 mixed[i][1], mixed[i][1]));
}

/* Adds the files that match an argument of Include, whose last component may have wildcards. */
static void add_matches(struct arena *arena, const char *argument, strings *files)
{
    const char *pattern = path_join(arena, "/etc/ssh", argument);
    const char *parent = path_parent(arena, pattern);
    AUTO_CLOSEDIR DIR *directory = opendir(parent);
    for (const struct dirent *entry; directory && (entry = io_next_entry(directory));)
        if (files->count <= MAX_INCLUDED_FILES &&
            fnmatch(path_name(pattern), entry->d_name, FNM_PERIOD) == 0)
            vec_push(arena, files, path_join(arena, parent, entry->d_name));
}

static void add_includes(struct arena *arena, const char *text, strings *files)
{
    strings lines = text_split(arena, text, "\r\n");
    vec_each (line, &lines) {
        if (strncasecmp(*line + strspn(*line, " \t"), "Include", strlen("Include")) != 0)
            continue;
        strings words = text_split(arena, *line, " \t=\"");
        for (size_t i = 1; i < words.count && *words.items[i] != '#'; i++)
            add_matches(arena, words.items[i], files);
    }
}

/* The supervisor may be root, and must copy nothing that the command could not read itself. */
static bool is_public(struct arena *arena, const char *path)
{
    struct stat status;
    for (mode_t needed = S_IROTH; path[1]; path = path_parent(arena, path), needed = S_IXOTH)
        if (stat(path, &status) < 0 || !(status.st_mode & needed))
            return false;
    return true;
}

/* ssh refuses an included file unless it belongs to root or to the user, and in a user namespace
 * root's files appear to belong to nobody. A file that ssh refuses outside too is left as it is. */
void tool_config_copy_ssh_includes(struct plan *plan)
{
    struct arena *arena = plan->arena;
    strings files = {0};
    add_includes(arena, read_config(arena, "/etc/ssh/ssh_config"), &files);
    for (size_t i = 0; i < files.count; i++) {
        struct resolved found = path_resolve(arena, "/", files.items[i]);
        if (found.missing || !S_ISREG(found.status.st_mode) || found.status.st_uid != 0 ||
            found.status.st_mode & (S_IWGRP | S_IWOTH) || !is_public(arena, found.path))
            continue;
        const struct rule *rule = rule_for(plan, found.path);
        if (rule->kind != MOUNT_READ || !rule_shows(plan->arena, rule, found.path, found.path))
            continue;
        const char *text = read_config(arena, found.path);
        view_place_text(&plan->view, found.path, 0644, text)->forced = true;
        add_includes(arena, text, &files);
    }
}
