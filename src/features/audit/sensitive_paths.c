/* Classifies paths for the audit and the advice; see sensitive_paths.h. */
#include "features/audit/sensitive_paths.h"

#include "plan/git.h"

#include <fnmatch.h>
#include <string.h>

/* In these lists of patterns, an asterisk also matches a slash. */

/* Relative to the home directory. */
static const char *const exempt_reads[] = {
    ".npmrc",
    ".netrc",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".Xauthority",
    NULL,
};

static const char *const exempt_writes[] = {"*/.git/index.lock", "*/.git/worktrees/*/index.lock",
                                            "*/.git/modules/*/index.lock", NULL};

/* Without mounts `git status` can take the lock, and then goes on to refresh the index. */
static const char *const exempt_writes_without_mounts[] = {
    "*/.git/index", "*/.git/worktrees/*/index", "*/.git/modules/*/index", NULL};

/* Besides what a preset hides. */
static const char *const secrets[] = {"*/.ssh",
                                      "*/.ssh/*",
                                      "*/id_rsa",
                                      "*/id_ecdsa",
                                      "*/id_ed25519",
                                      "*/.env",
                                      "*/.env.*",
                                      "*/.netrc",
                                      "/etc/shadow",
                                      "/etc/gshadow",
                                      "/etc/ssl/private*",
                                      "/etc/ssh/*_key",
                                      "/run/secrets*",
                                      NULL};

static const char *const git_hooks[] = {
    "*/.git/hooks",   "*/.git/hooks/*",           "*/.git/*/hooks",         "*/.git/*/hooks/*",
    "*/.git/config*", "*/.git/modules/*/config*", "*/.git/info/attributes", NULL};

/* Besides the names that the default preset protects. The first list is relative to home. */
static const char *const own_startup_files[] = {".config/autostart*",
                                                ".config/systemd*",
                                                ".config/environment.d*",
                                                ".config/fish*",
                                                ".config/git",
                                                ".config/git/*",
                                                ".local/bin",
                                                ".local/bin/*",
                                                "bin",
                                                "bin/*",
                                                ".bash_aliases",
                                                ".bashrc.d*",
                                                ".xprofile",
                                                ".xinitrc",
                                                ".xsession*",
                                                ".pam_environment",
                                                NULL};
static const char *const system_startup_files[] = {
    "/etc/profile*",  "/etc/bash*",       "/etc/zsh*", "/etc/environment*", "/etc/cron*",
    "/etc/systemd*",  "/etc/init.d*",     "/etc/rc*",  "/etc/ld.so.*",      "/etc/sudoers*",
    "/etc/gitconfig", "/var/spool/cron*", NULL};

static bool matches(const char *const *patterns, const char *path)
{
    for (; path && *patterns; patterns++)
        if (fnmatch(*patterns, path, 0) == 0)
            return true;
    return false;
}

/* The path relative to the home directory, or NULL. */
static const char *name_in_home(const struct plan *plan, const char *path)
{
    const char *home = plan->view.home ? plan->view.home : plan->policy->layers->home;
    return home && path_within(path, home) ? path_rest(path, home) : NULL;
}

hidden_paths sensitive_find_hidden(const struct plan *plan)
{
    hidden_paths hidden = {0};
    const char *last_dir = NULL;
    vec_each (item, &plan->policy->values[KEY_HIDE])
        if (!(*item)->pattern) {
            const char *path = view_path_of(&plan->view, (*item)->text);
            vec_push(plan->arena, &hidden,
                     (struct hidden_path){path_follow(plan->arena, &last_dir, path).path, *item});
        }
    return hidden;
}

bool sensitive_is_hidden(const struct plan *plan, const hidden_paths *hidden, const char *path)
{
    const struct rule *rule = rules_covering(&plan->view.settled, path);
    /* The last layer masks the host's sockets. */
    if (rule->kind == MOUNT_HIDE)
        return rule->layer != LAYER_LAST;
    /* A hide on a path that is missing, or that does not show, made no rule. */
    vec_each (entry, hidden)
        if (path_within(path, entry->path) && !path_within(rule->path, entry->path))
            return true;
    return false;
}

static bool is_within_any(const strings *trees, const char *path)
{
    vec_each (tree, trees)
        if (path_within(path, *tree))
            return true;
    return false;
}

bool sensitive_is_protected(const struct plan *plan, const char *path)
{
    const struct view *view = &plan->view;
    return rules_covering(&view->settled, path)->kind == MOUNT_PROTECT ||
           is_within_any(&view->missing_protected, path) ||
           is_within_any(&view->quarantine, path) || is_within_any(&view->overlaid, path);
}

bool sensitive_is_exempt(const struct plan *plan, const char *path, bool writes)
{
    if (!writes)
        return matches(exempt_reads, name_in_home(plan, path));
    return matches(exempt_writes, path) ||
           (!plan->backend->mounts && matches(exempt_writes_without_mounts, path));
}

static bool is_startup_file(const struct plan *plan, const char *path)
{
    const struct rule *rule = rules_covering(&plan->view.settled, path);
    vec_each (item, &plan->policy->values[KEY_PROTECT]) {
        const char *name = (*item)->text;
        if ((*item)->origin.layer == 0 && !text_equal(name, ".git") &&
            (text_equal(path_name(path), name) || text_equal(path_name(rule->path), name)))
            return true;
    }
    return matches(own_startup_files, name_in_home(plan, path)) ||
           matches(system_startup_files, path);
}

/* A repository can be granted, and its hooks then get rules of their own. */
static bool is_repository(const char *path)
{
    return text_equal(path_name(path), ".git") || text_equal(path_name(path), ".hg");
}

/* The plan protects git's files only where the command could write them, so this asks what it would
 * protect if everything were writable. The second grant makes git_protect examine the repository
 * that contains the path. */
static bool git_relies_on(const struct plan *plan, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    struct view view = {.arena = &arena, .policy = plan->policy};
    const struct setting grant = {.key = KEY_WRITE, .text = "/"};
    view_show(&view, MOUNT_WRITE, "/", LAYER_BUILT_IN, &grant);
    view_show(&view, MOUNT_WRITE, path_parent(&arena, path), LAYER_BUILT_IN, &grant);
    git_protect(&view);
    vec_each (rule, &view.asked)
        if (rule->kind == MOUNT_PROTECT && path_within(path, rule->path) &&
            !is_repository(rule->path))
            return true;
    return is_within_any(&view.quarantine, path);
}

const char *sensitive_reason(const struct plan *plan, const hidden_paths *hidden, const char *path,
                             bool writes)
{
    const struct rule *rule = rules_covering(&plan->view.settled, path);
    bool secret = matches(secrets, path) ||
                  (rule->kind == MOUNT_HIDE && rule->setting && rule->setting->key == KEY_HIDE &&
                   rule->setting->origin.kind == FROM_PRESET);
    vec_each (entry, hidden)
        secret |= entry->setting->origin.kind == FROM_PRESET && path_within(path, entry->path);
    if (secret)
        return "a secret";
    if (!writes)
        return NULL;
    if (matches(git_hooks, path))
        return "a git hook or git's configuration";
    if (is_startup_file(plan, path))
        return "a start-up file";
    /* sbx's own rules protect its files and what git executes, wherever git's configuration puts
     * that. */
    bool relied_on =
        (rule->kind == MOUNT_PROTECT && !rule->setting && !is_repository(rule->path)) ||
        git_relies_on(plan, path);
    return relied_on ? "a git hook or another file that git or sbx relies on" : NULL;
}
