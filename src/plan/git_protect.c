/* Protects the files that make git on the host run programs; see git_protect in git.h. Runs in the
 * supervisor, and trusts nothing in a repository: an earlier run may have written it. */
#include "plan/git.h"

#include "base/io.h"
#include "policy/discover.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_DEPTH = 32,
    MAX_GITMODULES_SIZE = 1 << 20
};

/* From githooks(5). */
static const char hook_names[] =
    "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg "
    "commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update "
    "proc-receive post-receive post-update reference-transaction push-to-checkout pre-auto-gc "
    "post-rewrite sendemail-validate p4-changelist p4-prepare-changelist p4-post-changelist "
    "p4-pre-submit post-index-change";

/* Variables whose value is a command. */
static const char *const command_keys[] = {
    "core.fsmonitor",      "core.editor",     "core.pager",     "core.sshcommand",
    "core.askpass",        "sequence.editor", "diff.external",  "diff.*.command",
    "diff.*.textconv",     "merge.*.driver",  "filter.*.clean", "filter.*.smudge",
    "filter.*.process",    "gpg.program",     "gpg.*.program",  "credential.helper",
    "credential.*.helper",
};

struct loaded_config {
    const char *path;
    git_variables variables;
};

struct search {
    struct view *view;
    struct arena *arena;
    struct git_reader reader;
    VEC(struct loaded_config) loaded; /* all worktrees of a repository share one file */
    bool git_granted;                 /* the policy grants some .git */
    rules writable;       /* the grants through which a command can change the host's files */
    bool settled;         /* the view has been settled for this search */
    git_variables global; /* of the system's and the user's configuration */
    strings tops;         /* working trees that have been searched */
    strings directories;  /* git directories that have been searched */
};

/* The rule that lets the command write a real host path, or NULL. */
static const struct rule *writer_of(struct search *s, const char *path)
{
    vec_each (grant, &s->writable) {
        if (!path_within(path, grant->source))
            continue;
        if (!s->settled)
            view_settle(s->view);
        s->settled = true;
        const char *inside = path_join(s->arena, grant->path, path_rest(path, grant->source));
        const struct rule *rule = rules_covering(&s->view->settled, inside);
        if (rule->kind == MOUNT_WRITE || rule_is_user_overlay(rule))
            return rule;
    }
    return NULL;
}

static struct resolved follow(struct search *s, const char *path)
{
    return path_follow(s->arena, &s->view->last_dir, path);
}

/* Keeps the command from replacing the symbolic links on the way to a path. */
static void pin_links(struct search *s, const struct resolved *found)
{
    vec_each (link, &found->links)
        if (writer_of(s, link->path))
            vec_push(s->arena, &s->view->followed_links,
                     (struct followed_link){*link, .pinned = true});
}

/* Makes a path read-only, or has it quarantined if the run creates it. A grant that names the path
 * itself is in a later layer, and so wins. */
static struct resolved protect(struct search *s, const char *path)
{
    struct resolved found = follow(s, path);
    pin_links(s, &found);
    /* In "absent/../present", the run could make the first step, and the rest exists. */
    if (found.missing && strstr(path, "/../")) {
        found = follow(s, found.path);
        pin_links(s, &found);
    }
    const struct rule *writer = writer_of(s, found.path);
    if (!writer || (found.missing && text_equal(writer->source, found.path)))
        return found;
    struct resolved target = found;
    target.links.count = 0;
    /* One run could close a granted directory, for the next to open it and reach what is inside. */
    if (!found.missing || found.missing == EACCES)
        view_restrict_found(s->view, MOUNT_PROTECT, target, found.missing ? LAYER_LAST : 0, NULL);
    else if (found.missing == ENOENT || found.missing == ENOTDIR)
        vec_push(s->arena, &s->view->quarantine, found.path);
    return found;
}

static void protect_hooks(struct search *s, const char *path)
{
    struct resolved found = follow(s, path);
    /* These directories hold much else, which must stay writable. */
    if (text_equal(found.path, s->view->policy->layers->project) ||
        strings_have(&s->directories, found.path)) {
        strings names = text_split(s->arena, hook_names, " ");
        vec_each (name, &names)
            protect(s, path_join(s->arena, path, *name));
        return;
    }
    if (protect(s, path).missing)
        return;
    AUTO_CLOSEDIR DIR *entries = io_open_directory(AT_FDCWD, found.path);
    for (const struct dirent *entry; entries && (entry = io_next_entry(entries));)
        if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
            protect(s, path_join(s->arena, found.path, entry->d_name));
    if (errno != 0)
        path_note_failure(s->arena, found.path);
}

/* The program of a command, if the command gives it as a path and not as a name on PATH. */
static const char *program_of(struct search *s, const struct git_variable *variable,
                              const char *base)
{
    for (size_t i = 0; i < COUNT(command_keys); i++) {
        if (!text_equal(variable->key, command_keys[i]))
            continue;
        const char *start = variable->value + (variable->value[0] == '!');
        bool quoted = *start == '"' || *start == '\'';
        start += quoted;
        const char *word = text_slice(s->arena, start, strcspn(start, quoted ? "\"'" : " \t"));
        return strchr(word, '/') ? git_config_path(&s->reader, base, word) : NULL;
    }
    return NULL;
}

/* Protects the hooks and programs that variables name, for a git that runs them in `base`. */
static void protect_named(struct search *s, const git_variables *variables, const char *base)
{
    vec_each (variable, variables) {
        bool hooks = text_equal(variable->key, "core.hookspath");
        const char *path = hooks || text_equal(variable->key, "init.templatedir")
                               ? git_config_path(&s->reader, base, variable->value)
                               : program_of(s, variable, base);
        if (path && hooks)
            protect_hooks(s, path);
        else if (path)
            protect(s, path);
    }
}

/* Protects a configuration file and those that it includes, and adds their variables. */
static void protect_config(struct search *s, const char *path, git_variables *variables)
{
    struct git_config config = {.variables = *variables};
    git_config_load(&s->reader, path, 0, &config);
    vec_each (file, &config.files)
        protect(s, *file);
    *variables = config.variables;
}

/* The same for the configuration in a real common directory, which is read only once. */
static git_variables protect_common_config(struct search *s, const char *directory)
{
    struct loaded_config config = {.path = path_join(s->arena, directory, "config")};
    vec_each (known, &s->loaded)
        if (text_equal(known->path, config.path))
            return known->variables;
    protect_config(s, config.path, &config.variables);
    vec_push(s->arena, &s->loaded, config);
    return config.variables;
}

static void protect_global(struct search *s)
{
    const char *xdg = getenv("XDG_CONFIG_HOME");
    const char *const files[] = {
        "/etc/gitconfig",
        "~/.gitconfig",
        "~/.config/git/config",
        xdg && *xdg ? text_format(s->arena, "%s/git/config", xdg) : NULL,
        getenv("GIT_CONFIG_SYSTEM"),
        getenv("GIT_CONFIG_GLOBAL"),
    };
    const char *cwd = s->view->policy->layers->cwd;
    for (size_t i = 0; i < COUNT(files); i++) {
        const char *path = files[i] ? git_config_path(&s->reader, cwd, files[i]) : NULL;
        if (path)
            protect_config(s, path, &s->global);
    }
    protect_named(s, &s->global, "/");
}

static bool first_visit(struct search *s, strings *visited, const char *path)
{
    if (strings_have(visited, path))
        return false;
    vec_push(s->arena, visited, path);
    return true;
}

static bool is_file(struct search *s, const char *directory, const char *name)
{
    struct stat status;
    return path_lstat(s->arena, path_join(s->arena, directory, name), &status) &&
           !S_ISDIR(status.st_mode);
}

static void search_git_directory(struct search *s, const char *path, const char *top, int depth);

/* Searches the repository of a working tree and those of its submodules, if there is one. */
static void search_working_tree(struct search *s, const char *top, int depth)
{
    const char *entry = path_join(s->arena, top, ".git");
    struct stat status;
    if (!path_lstat(s->arena, entry, &status) || discover_is_planted(s->arena, entry, &status) ||
        !first_visit(s, &s->tops, top))
        return;
    const char *named = git_pointer(&s->reader, entry, "gitdir: ");
    if (named)
        protect(s, entry);
    search_git_directory(s, named ? named : entry, top, depth);

    /* A run can empty .gitmodules anyway, so one that is unfit to read need not stop the next. */
    const char *list = path_join(s->arena, top, ".gitmodules");
    if (!path_lstat(s->arena, list, &status))
        return;
    if (!S_ISREG(status.st_mode) || status.st_size > MAX_GITMODULES_SIZE) {
        vec_push(s->arena, &s->view->notices,
                 text_format(s->arena,
                             "%s is not a regular file of at most 1 MiB, so the submodules that "
                             "it lists may be unprotected; restore or remove it",
                             list));
        return;
    }
    git_variables modules = git_config_parse(&s->reader, list);
    vec_each (variable, &modules) {
        if (!text_equal(variable->key, "submodule.*.path") || depth >= MAX_DEPTH)
            continue;
        /* Git enters no submodule through a symbolic link, and none outside the working tree. */
        struct resolved module = follow(s, path_join(s->arena, top, variable->value));
        if (module.links.count > 0 || !path_within(module.path, top))
            continue;
        const char *own = path_join(s->arena, module.path, ".git");
        if (path_lstat(s->arena, own, &status))
            search_working_tree(s, module.path, depth + 1);
        else if (!s->git_granted) /* `git status` on the host would obey a new repository here */
            protect(s, own);
        else if (writer_of(s, own)) /* only a warning, as `git submodule update` must work */
            view_restrict(s->view, MOUNT_PROTECT, own, 0, NULL);
    }
}

/* Searches modules/ or worktrees/. A submodule's name may have slashes, so its git directory may
 * lie some way down. It is known by a protected file, since a run could take HEAD away for the
 * next one to put back. */
static void search_beneath(struct search *s, const char *directory, int depth)
{
    if (depth >= MAX_DEPTH) {
        protect(s, directory); /* with whatever hooks it holds */
        return;
    }
    AUTO_CLOSEDIR DIR *entries = io_open_directory(AT_FDCWD, directory);
    if (!entries && errno == ENOENT)
        return;
    for (const struct dirent *entry; entries && (entry = io_next_entry(entries));) {
        const char *path = path_join(s->arena, directory, entry->d_name);
        struct stat status;
        if (!path_lstat(s->arena, path, &status) || !S_ISDIR(status.st_mode))
            continue;
        if (is_file(s, path, "config") || is_file(s, path, "commondir"))
            search_git_directory(s, path, NULL, depth + 1);
        else
            search_beneath(s, path, depth + 1);
    }
    if (errno != 0)
        path_note_failure(s->arena, directory);
    /* One run could close a directory, for the next to open it and reach the hooks inside. */
    if (access(directory, R_OK | X_OK) < 0 && errno == EACCES && writer_of(s, directory))
        view_restrict(s->view, MOUNT_PROTECT, directory, LAYER_LAST, NULL);
}

/* The working tree that a git directory names, or NULL. */
static const char *named_top(struct search *s, const char *directory, const git_variables *config)
{
    const char *back = git_pointer(&s->reader, path_join(s->arena, directory, "gitdir"), "");
    const char *tree = back ? path_parent(s->arena, back) : git_config_get(config, "core.worktree");
    if (!tree && text_equal(path_name(directory), ".git"))
        return path_parent(s->arena, directory);
    return tree ? follow(s, path_join(s->arena, directory, tree)).path : NULL;
}

/* `top` is the working tree that led here, or NULL. */
static void search_git_directory(struct search *s, const char *path, const char *top, int depth)
{
    struct arena *arena = s->arena;
    struct resolved found = follow(s, path);
    const char *directory = found.path;
    pin_links(s, &found);
    if (found.missing)
        protect(s, directory);
    if (found.missing || !S_ISDIR(found.status.st_mode))
        return;
    bool first = first_visit(s, &s->directories, directory);
    if (!first && !top)
        return;

    const char *common = git_pointer(&s->reader, path_join(arena, directory, "commondir"), "");
    git_variables config = protect_common_config(s, common ? follow(s, common).path : directory);
    git_variables own = {0};
    protect_config(s, path_join(arena, directory, "config.worktree"), &own);
    /* Hooks run at the top of the working tree, but those of a push in the git directory. */
    const char *const bases[] = {
        top, named_top(s, directory, git_config_get(&own, "core.worktree") ? &own : &config),
        directory};
    for (size_t i = 0; i < COUNT(bases); i++) {
        if (!bases[i] || (i == 1 && top && text_equal(top, bases[i])))
            continue;
        protect_named(s, &config, bases[i]);
        protect_named(s, &own, bases[i]);
        protect_named(s, &s->global, bases[i]);
    }
    if (!first)
        return;

    protect(s, path_join(arena, directory, "commondir"));
    protect(s, path_join(arena, directory, "gitdir"));
    if (common && depth < MAX_DEPTH)
        search_git_directory(s, common, NULL, depth + 1);
    if (!common)
        protect_hooks(s, path_join(arena, directory, "hooks"));
    if (bases[1] && depth < MAX_DEPTH)
        search_working_tree(s, bases[1], depth + 1);
    search_beneath(s, path_join(arena, directory, "modules"), depth);
    search_beneath(s, path_join(arena, directory, "worktrees"), depth);
}

/* Searches the repositories that a real directory lies in, but not at or above `done`. */
static void search_upwards(struct search *s, const char *directory, const char *done)
{
    for (; !done || !path_within(done, directory); directory = path_parent(s->arena, directory)) {
        search_working_tree(s, directory, 0);
        struct stat status;
        /* A run could take HEAD away for the next one to put back, but not hooks. */
        if (is_file(s, directory, "config") && !strings_have(&s->directories, directory) &&
            (is_file(s, directory, "HEAD") ||
             path_lstat(s->arena, path_join(s->arena, directory, "hooks"), &status))) {
            git_variables config =
                git_config_parse(&s->reader, path_join(s->arena, directory, "config"));
            if (git_config_get(&config, "core.repositoryformatversion"))
                search_git_directory(s, directory, NULL, 0);
        }
        if (text_equal(directory, "/"))
            break;
    }
}

static bool grants_git(const struct rule *rule)
{
    return rule->setting &&
           (rule->setting->key == KEY_WRITE || rule->setting->key == KEY_OVERLAY) &&
           text_equal(path_name(rule->setting->text), ".git");
}

/* A git directory that `git init --separate-git-dir` put in the working tree is read-only, as .git
 * would be, unless the .git file that leads to it is granted. */
static void protect_separate_directory(struct search *s, const char *top)
{
    const char *entry = path_join(s->arena, top, ".git");
    struct git_repository repository;
    if (!strings_have(&s->tops, top) || !is_file(s, top, ".git") ||
        !git_open(s->arena, top, &repository) || !path_within(repository.common, top) ||
        text_equal(repository.common, top))
        return;
    vec_each (rule, &s->view->asked)
        if (grants_git(rule) && text_equal(rule->source, entry))
            return;
    protect(s, repository.common);
}

void git_protect(struct view *view)
{
    const struct policy_layers *layers = view->policy->layers;
    struct search s = {view, view->arena, .reader = {view->arena, .home = layers->home}};
    /* A policy that clears `protect` keeps this only for the .git that it grants. */
    bool everywhere = policy_lists(view->policy, KEY_PROTECT, ".git");
    vec_each (rule, &view->asked)
        if ((rule->kind == MOUNT_WRITE || rule_is_user_overlay(rule)) && rule->setting &&
            rule->setting->key != KEY_CACHE && (everywhere || grants_git(rule)))
            vec_push(s.arena, &s.writable, *rule);
    if (s.writable.count == 0)
        return;

    vec_each (grant, &s.writable)
        s.git_granted |= grants_git(grant);
    protect_global(&s);
    const char *done = layers->cwd;
    search_upwards(&s, done, NULL);
    vec_each (grant, &s.writable) {
        const char *directory =
            S_ISDIR(grant->mode) ? grant->source : path_parent(s.arena, grant->source);
        if (grants_git(grant) && S_ISDIR(grant->mode))
            search_git_directory(&s, directory, NULL, 0);
        search_upwards(&s, directory, done);
        protect_separate_directory(&s, directory);
        done = directory;
    }
    const char *chosen = getenv("GIT_DIR");
    const char *tree = getenv("GIT_WORK_TREE");
    if (chosen && *chosen)
        search_git_directory(&s, path_join(s.arena, layers->cwd, chosen),
                             follow(&s, path_join(s.arena, layers->cwd, tree ? tree : ".")).path,
                             0);
}
