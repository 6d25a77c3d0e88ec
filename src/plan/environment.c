/* Builds the command's environment from the caller's and the policy. Runs in the supervisor. */
#include "plan/plan.h"

#include "base/os_compat.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const safe[] = {
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "LC_*",
    "TERM",
    "TZ",
    "COLORTERM",
    "NO_COLOR",
    "JAVA_HOME",
    "RUSTUP_HOME",
    "CARGO_HOME",
    "GOROOT",
    "GOPATH",
    "VIRTUAL_ENV",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "LANGUAGE",
    "XDG_CONFIG_HOME",
    "SOURCE_DATE_EPOCH",
    "GIT_AUTHOR_*",
    "GIT_COMMITTER_*",
    NULL,
};

/* These are passed only if env_keep has their exact names. */
static const char *const unsafe[] = {
    /* They make a loader, a shell or an interpreter run code. */
    "LD_*",
    "DYLD_*",
    "GCONV_PATH",
    "BASH_ENV",
    "BASH_FUNC_*",
    "BASHOPTS",
    "SHELLOPTS",
    "ENV",
    "PS4",
    "PROMPT_COMMAND",
    "ZDOTDIR",
    "IFS",
    "NODE_OPTIONS",
    "NODE_PATH",
    "PYTHONSTARTUP",
    "PYTHONHOME",
    "PYTHONPATH",
    "PERL5OPT",
    "PERL5LIB",
    "PERLLIB",
    "RUBYOPT",
    "RUBYLIB",
    "JAVA_TOOL_OPTIONS",
    "_JAVA_OPTIONS",
    "JDK_JAVA_OPTIONS",
    /* They name paths that are unreachable inside. */
    "TMPDIR",
    "XDG_RUNTIME_DIR",
    "SSH_AUTH_SOCK",
    "DBUS_SESSION_BUS_ADDRESS",
    NULL,
};

/* Compare first bytes before fnmatch: every launch tests each pattern against every variable. */
static bool matches_any(const char *const *patterns, const char *name)
{
    for (; *patterns; patterns++)
        if (**patterns == *name && fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

bool environment_is_safe(const char *name)
{
    return matches_any(safe, name) || tool_config_is_ca_variable(name);
}

/* Ranks a list's best match for a name: by layer, then exact name over pattern. 0 if none. */
static unsigned strength(const struct policy *policy, enum key_id key, const char *name,
                         bool exact_only)
{
    unsigned most = 0;
    vec_each (item, &policy->values[key]) {
        const struct setting *setting = *item;
        bool exact = text_equal(setting->text, name);
        /* A preset's env_keep does not apply under env_inherit = none. */
        bool ignored = key == KEY_ENV_KEEP && setting->origin.kind == FROM_PRESET &&
                       policy_number(policy, KEY_ENV_INHERIT) == INHERIT_NONE;
        unsigned rank = 2 * setting->origin.layer + 1 + exact;
        if (!ignored && rank > most &&
            (exact || (!exact_only && (key == KEY_ENV_DROP || strpbrk(setting->text, "*?")) &&
                       fnmatch(setting->text, name, key == KEY_ENV_DROP ? FNM_CASEFOLD : 0) == 0)))
            most = rank;
    }
    return most;
}

bool environment_passes(const struct policy *policy, const char *name)
{
    int64_t inherit = policy_number(policy, KEY_ENV_INHERIT);
    bool exact_only = matches_any(unsafe, name);
    unsigned kept = strength(policy, KEY_ENV_KEEP, name, exact_only);
    unsigned dropped = strength(policy, KEY_ENV_DROP, name, false);
    if (text_starts(name, "SBX_"))
        return false;
    if (kept || dropped)
        return kept > dropped;
    return inherit == INHERIT_ALL ? !exact_only
                                  : inherit == INHERIT_SAFE && environment_is_safe(name);
}

static struct variable *find(const struct plan *plan, const char *name)
{
    vec_each (variable, &plan->variables)
        if (text_equal(variable->name, name))
            return variable;
    return NULL;
}

const char *plan_variable(const struct plan *plan, const char *name)
{
    const struct variable *variable = find(plan, name);
    return variable ? variable->value : NULL;
}

static struct variable *set(struct plan *plan, const char *name, const char *value, bool inherited)
{
    struct variable *variable = find(plan, name);
    if (!variable) {
        vec_push(plan->arena, &plan->variables, (struct variable){0});
        variable = &plan->variables.items[plan->variables.count - 1];
    }
    *variable = (struct variable){name, value, inherited};
    return variable;
}

struct variable *plan_set_variable(struct plan *plan, const char *assignment)
{
    size_t length = strcspn(assignment, "=");
    return set(plan, text_slice(plan->arena, assignment, length), assignment + length + 1, false);
}

static void replace(struct plan *plan, const char *name, const char *value)
{
    if (value && find(plan, name))
        set(plan, name, value, false);
}

static void name_private_tmp(struct plan *plan)
{
    const char *tmp = path_resolve(plan->arena, "/", "/tmp").path;
    plan->spec.private_tmp =
        text_format(plan->arena, "%s/sbx-%s", tmp, system_unique_name(plan->arena));
}

static void offer_artifacts(struct plan *plan)
{
    if (!plan->backend->isolates)
        name_private_tmp(plan);
    plan->spec.options.artifacts = true;
    set(plan, "SBX_ARTIFACTS", spec_artifacts_dir(plan->arena, &plan->spec), false);
}

/* Without a mount namespace, a directory with a random name replaces /tmp. */
static const char *temporary_directory(struct plan *plan)
{
    if (plan->backend->mounts || !plan->backend->isolates)
        return "/tmp";
    name_private_tmp(plan);
    set(plan, "TMPDIR", plan->spec.private_tmp, false);
    /* zsh ignores TMPDIR for its here-documents. */
    set(plan, "TMPPREFIX", path_join(plan->arena, plan->spec.private_tmp, "zsh"), false);
    return plan->spec.private_tmp;
}

static void point_caches(struct plan *plan, const char *tmp)
{
    static const char *const caches[][2] = {
        {"XDG_CACHE_HOME", "cache"},          {"npm_config_cache", "cache/npm"},
        {"GOCACHE", "cache/go-build"},        {"CCACHE_DIR", "cache/ccache"},
        {"GRADLE_USER_HOME", "cache/gradle"},
    };
    for (size_t i = 0; i < COUNT(caches); i++)
        set(plan, caches[i][0], path_join(plan->arena, tmp, caches[i][1]), false);
}

/* Outside the project there is no id map, so to a root caller's command a repository appears to
 * have another owner. git refuses to read it unless it is listed in safe.directory. */
static void set_safe_directory(struct plan *plan)
{
    const char *project = plan->policy->layers->project;
    struct stat status;
    const char *top = project;
    while (lstat(path_join(plan->arena, top, ".git"), &status) < 0) {
        if (text_equal(top, "/"))
            return;
        top = path_parent(plan->arena, top);
    }
    if ((top == project && S_ISDIR(status.st_mode)) || find(plan, "GIT_CONFIG_COUNT"))
        return;
    set(plan, "GIT_CONFIG_COUNT", "1", false);
    set(plan, "GIT_CONFIG_KEY_0", "safe.directory", false);
    set(plan, "GIT_CONFIG_VALUE_0", top, false);
}

/* Shells, compilers and CMake record $PWD, which keeps the symbolic links that the caller followed.
 * Each checks first that it leads to the current directory. */
static void keep_logical_directory(struct plan *plan)
{
    const char *logical = getenv("PWD");
    if (!logical || *logical != '/' || text_equal(logical, plan->spec.workdir) ||
        policy_number(plan->policy, KEY_ROOT) != ROOT_HOST ||
        strength(plan->policy, KEY_ENV_DROP, "PWD", false))
        return;
    struct resolved found = path_resolve(plan->arena, "/", logical);
    if (!text_equal(found.path, plan->spec.workdir))
        return;
    view_note_links(&plan->view, &found, false, NULL);
    set(plan, "PWD", logical, false);
}

/* Passes make's single-letter flags, so that `make -n` stays a dry run. The rest of MAKEFLAGS names
 * a jobserver that is unreachable inside, and has assignments, which may hold secrets. */
static void pass_make_flags(struct plan *plan)
{
    const char *flags = getenv("MAKEFLAGS");
    if (!flags || find(plan, "MAKEFLAGS") ||
        strength(plan->policy, KEY_ENV_DROP, "MAKEFLAGS", false))
        return;
    strings words = text_split(plan->arena, flags, " ");
    struct buffer letters = {0};
    for (size_t i = 0; i < words.count && !text_equal(words.items[i], "--"); i++) {
        const char *word = words.items[i] + (*words.items[i] == '-');
        if ((i == 0 || word != words.items[i]) && !word[strspn(word, "BdeikLnpqrRsStw")])
            buffer_add(plan->arena, &letters, word, strlen(word));
    }
    if (letters.length > 0)
        set(plan, "MAKEFLAGS", letters.data, false);
}

static void add_own(struct plan *plan, const char *tmp)
{
    const struct policy *policy = plan->policy;
    replace(plan, "USER", plan->user_name);
    replace(plan, "LOGNAME", plan->user_name);
    replace(plan, "PWD", plan->spec.workdir);
    if (policy_number(policy, KEY_ENV_INHERIT) == INHERIT_NONE)
        return;
    set(plan, "SBX", "1", false);
    keep_logical_directory(plan);
    pass_make_flags(plan);
    if (!find(plan, "LANG") && !find(plan, "LC_ALL") && !find(plan, "LC_CTYPE") &&
        environment_passes(policy, "LANG"))
        set(plan, "LANG", "C.UTF-8", false);
    if (!plan->backend->isolates)
        return;
    /* No filter turns chown's EINVAL into EPERM here; see add_prefix in seccomp.c. */
    if (plan->nested && plan->spec.options.uid != 0)
        set(plan, "FAKEROOTDONTTRYCHOWN", "1", false);
    if (plan->spec.options.change_ids)
        set_safe_directory(plan);
    /* An overlay is a separate file system, and git's search for .git would stop at its
     * boundary. */
    if (policy->values[KEY_OVERLAY].count > 0)
        set(plan, "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1", false);
    if (policy_number(policy, KEY_HOME) >= HOME_SCRATCH && !plan->view.scratch_home)
        point_caches(plan, tmp);
    if (policy_number(policy, KEY_HOME) == HOME_EMPTY && !plan->backend->mounts)
        replace(plan, "HOME", tmp);
}

static bool is_kept_by_name(const struct policy *policy, const char *name)
{
    vec_each (keep, &policy->values[KEY_ENV_KEEP])
        if ((*keep)->origin.kind != FROM_PRESET && text_equal((*keep)->text, name))
            return true;
    return false;
}

/* Whether the image has the path, or the policy shows the host's there. */
static bool exists_in_image(struct plan *plan, const char *path)
{
    const char *real = path_resolve(plan->arena, "/", path).path;
    const struct rule *rule = rules_covering(&plan->view.settled, real);
    return (rule->path[1] && rule_access(rule) != ACCESS_NONE) ||
           !path_resolve(plan->arena, plan->view.image, path).missing;
}

/* Removes the paths that do not exist in the image from a variable's value; returns NULL if none is
 * left. Under `env_inherit = all`, a value such as /api counts as a path only if the host has
 * it. */
static const char *without_host_paths(struct plan *plan, const struct variable *variable)
{
    bool of_toolchain = environment_is_safe(variable->name) ||
                        policy_lists(plan->policy, KEY_ENV_KEEP, variable->name);
    strings paths = text_split(plan->arena, variable->value, ":");
    strings kept = {0};
    vec_each (path, &paths)
        if (**path != '/' || (!of_toolchain && access(*path, F_OK) < 0) ||
            exists_in_image(plan, *path))
            vec_push(plan->arena, &kept, *path);
    if (kept.count == paths.count)
        return variable->value;
    return kept.count > 0 ? text_join(plan->arena, &kept, ":") : NULL;
}

/* Keeps HOME and PWD, which exist inside, and the CA variables if the network is reachable. */
static void drop_host_paths(struct plan *plan)
{
    size_t count = 0;
    view_settle(&plan->view);
    vec_each (variable, &plan->variables) {
        const char *name = variable->name;
        if (*variable->value == '/' && !text_equal(name, "HOME") && !text_equal(name, "PWD") &&
            !is_kept_by_name(plan->policy, name) &&
            !(plan->network >= NETWORK_PROXY && tool_config_is_ca_variable(name)))
            variable->value = without_host_paths(plan, variable);
        if (variable->value)
            plan->variables.items[count++] = *variable;
    }
    plan->variables.count = count;
}

/* The image's variables replace inherited ones, except those that env_keep names, and HOME, because
 * the image's home directory would be read-only. */
static void add_images(struct plan *plan, const struct dependency *image)
{
    vec_each (assignment, &image->environment) {
        const char *name = text_slice(plan->arena, *assignment, strcspn(*assignment, "="));
        bool kept = text_equal(name, "HOME") || is_kept_by_name(plan->policy, name);
        if (!(kept && find(plan, name)) && !strength(plan->policy, KEY_ENV_DROP, name, false))
            plan_set_variable(plan, *assignment);
    }
}

/* An image's PATH overrides a preset's, which is only a guess. */
static bool is_overridden_by_image(const struct setting *setting, const struct dependency *image)
{
    if (image && setting->origin.kind == FROM_PRESET && text_starts(setting->text, "PATH="))
        vec_each (assignment, &image->environment)
            if (text_starts(*assignment, "PATH="))
                return true;
    return false;
}

void plan_environment(struct plan *plan)
{
    for (char **entry = environ; *entry; entry++) {
        const char *name = text_slice(plan->arena, *entry, strcspn(*entry, "="));
        if (strchr(*entry, '=') && environment_passes(plan->policy, name))
            set(plan, name, strchr(*entry, '=') + 1, true);
    }
    if (plan->view.image && plan->backend->mounts)
        drop_host_paths(plan);
    const struct dependency *image =
        plan->backend->mounts ? dependency_of(plan->policy, DEPENDENCY_IMAGE) : NULL;
    if (image)
        add_images(plan, image);
    const char *tmp = temporary_directory(plan);
    add_own(plan, tmp);
    strings proxy = network_variables(plan->arena, &plan->gateway, plan->gateway.proxy_port);
    vec_each (assignment, &proxy)
        plan_set_variable(plan, *assignment);

    vec_each (setting, &plan->policy->values[KEY_ENV]) {
        const char *text = (*setting)->text;
        if (is_overridden_by_image(*setting, image))
            continue;
        if (strchr(text, '='))
            plan_set_variable(plan, text);
        else if (getenv(text))
            set(plan, text, getenv(text), true);
    }
    if (plan->backend->isolates)
        tool_config_pass_settings(plan);
    if (plan->request->artifacts)
        offer_artifacts(plan);
    const char *home = plan_variable(plan, "HOME");
    if (home && text_equal(home, "/tmp"))
        replace(plan, "HOME", tmp);
}
