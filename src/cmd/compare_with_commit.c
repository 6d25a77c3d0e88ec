/* Compares a checkout's policy with the one in a commit; see compare_with_commit.h. Paths outside
 * the working tree are not compared: a branch cannot change them, and the lines and links that lead
 * to them are compared. */
#include "cmd/compare_with_commit.h"

#include "base/io.h"
#include "cmd/git_commit.h"
#include "plan/requirements_files.h"
#include "policy/discover.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

struct comparison {
    struct arena *arena;
    struct git_commit commit;
    const char *top;
    strings seen_files; /* real paths */
    strings seen_links;
    strings different; /* relative to `top` */
    struct error *error;
};

/* Returns false for a path outside the working tree, and after an error. */
static bool look_up(struct comparison *c, const char *path, struct git_entry *entry)
{
    return c->error->count == 0 && path_within(path, c->top) &&
           git_commit_find(&c->commit, path_rest(path, c->top), entry, c->error);
}

static bool matches(struct comparison *c, const struct git_entry *entry, enum git_entry_kind kind,
                    struct buffer content)
{
    bool same = false;
    return entry->kind == kind && git_commit_matches(&c->commit, entry, content, &same, c->error) &&
           same;
}

static void report(struct comparison *c, const char *path, const char *how)
{
    const char *name = path_rest(path, c->top);
    if (c->error->count > 0 || strings_have(&c->different, name))
        return;
    vec_push(c->arena, &c->different, name);
    say("%s %s", name, how);
}

static bool is_first_visit(struct comparison *c, strings *seen, const char *path)
{
    if (strings_have(seen, path))
        return false;
    vec_push(c->arena, seen, path);
    return true;
}

/* A branch could redirect a reviewed path by adding, changing or removing a symbolic link. Returns
 * whether the path leads where it does in the commit. */
static bool compare_links(struct comparison *c, const struct resolved *found)
{
    struct git_entry entry;
    bool same = true;
    vec_each (link, &found->links) {
        struct buffer target = {0};
        buffer_add(c->arena, &target, link->target, strlen(link->target));
        if (is_first_visit(c, &c->seen_links, link->path) && look_up(c, link->path, &entry) &&
            !matches(c, &entry, GIT_LINK, target))
            report(c, link->path,
                   text_format(c->arena, "is a symbolic link to %s, but not in the commit",
                               link->target));
        same &= !path_within(link->path, c->top) ||
                !strings_have(&c->different, path_rest(link->path, c->top));
    }
    for (const char *path = found->path; path[1] && look_up(c, path, &entry);
         path = path_parent(c->arena, path))
        if (entry.kind == GIT_LINK) {
            report(c, path, "is a symbolic link in the commit, but not here");
            same = false;
        }
    return same;
}

/* A file that the commit lacks could be a secret, so only a new policy's content is shown. */
static void compare_content(struct comparison *c, const char *path, const struct git_entry *entry,
                            struct buffer content)
{
    if (matches(c, entry, GIT_FILE, content))
        return;
    report(c, path, entry->kind == GIT_FILE ? "has changed:" : "is not in the commit");
    if (entry->kind != GIT_FILE && !text_equal(path_name(path), "sbx.ini"))
        return;
    strings lines = git_commit_diff(&c->commit, entry, content);
    vec_each (line, &lines)
        say("  %s", *line);
}

/* `content` is what the policy was loaded from, or NULL to read the file now. */
static void compare_file(struct comparison *c, const char *path, const struct buffer *content)
{
    struct resolved found = path_resolve(c->arena, "/", path);
    struct git_entry entry;
    struct buffer read = {0};
    if (!compare_links(c, &found) || !is_first_visit(c, &c->seen_files, found.path) ||
        !look_up(c, found.path, &entry))
        return;
    if (found.missing) {
        if (entry.kind != GIT_ABSENT)
            report(c, found.path, "is in the commit, but not here");
    } else if (!S_ISREG(found.status.st_mode)) {
        report(c, found.path, "is not a regular file");
    } else if (content || io_read_file(c->arena, AT_FDCWD, found.path, MAX_MANIFEST_BYTES, &read)) {
        compare_content(c, found.path, &entry, content ? *content : read);
    } else {
        error_add(c->error, true, "cannot read %s", found.path);
    }
}

/* Compares every place where an sbx.ini could be, so that a removed one is a difference too. */
static void compare_discovered(struct comparison *c, const char *cwd)
{
    strings discovered = {0};
    if (!discover_policies(c->arena, path_join(c->arena, cwd, "sbx.ini"), &discovered, c->error))
        return;
    for (const char *directory = cwd;; directory = path_parent(c->arena, directory)) {
        const char *path = path_join(c->arena, directory, "sbx.ini");
        struct stat status;
        compare_file(c, path, NULL);
        if (path_lstat(c->arena, path, &status) && !strings_have(&discovered, path))
            report(c, path, "is not discovered here, because of a .hg or .git beneath it");
        if (text_equal(directory, c->top))
            break;
    }
    vec_each (path, &discovered)
        if (!path_within(*path, c->top))
            error_add(c->error, false, "%s lies outside the repository in %s", *path, c->top);
}

static void compare_manifest(struct comparison *c, const struct policy *policy,
                             const struct setting *setting)
{
    struct manifest manifest = {0};
    struct error reported_by_run = {0};
    manifest_read(c->arena, policy, setting, &manifest, &reported_by_run);
    vec_push(c->arena, &manifest.files, setting->text);
    if (setting->key == KEY_NPM) { /* a removed lock file changes what is installed */
        const char *directory = path_parent(c->arena, setting->text);
        strings_add(c->arena, &manifest.files, path_join(c->arena, directory, "package-lock.json"),
                    path_join(c->arena, directory, "npm-shrinkwrap.json"));
    }
    vec_each (path, &manifest.files)
        compare_file(c, *path, NULL);
}

static void compare_path(struct comparison *c, const char *path)
{
    if (!path || path[0] != '/')
        return;
    struct resolved found = path_resolve(c->arena, "/", path);
    compare_links(c, &found);
}

static void compare_step(struct comparison *c, const struct step_policy *one)
{
    vec_each (file, &one->layers.files)
        compare_file(c, file->path, &file->content);
    vec_each (path, &one->layers.absent_files)
        compare_file(c, *path, NULL);
    vec_each (item, &one->layers.stack) {
        const struct setting *setting = *item;
        enum value_type type = key_get(setting->key)->type;
        if (setting->origin.kind != FROM_FILE || setting->clears || type == TYPE_PATTERN)
            continue;
        if (setting->key == KEY_SECCOMP && setting->number == SECCOMP_FILE)
            compare_file(c, setting->text, NULL);
        if (type == TYPE_PACKAGE && setting->text[0] == '/' && one->error.count == 0)
            compare_manifest(c, &one->policy, setting);
        compare_path(c, setting->text);
        compare_path(c, setting->second);
    }
}

bool load_if_same_as_commit(struct arena *arena, const struct policy_layers *here, const char *ref,
                            step_policies *all, struct error *error)
{
    struct git_repository repository;
    struct comparison c = {.arena = arena, .error = error};
    struct error cause = {0};
    if (!git_find(arena, here->cwd, &repository))
        return fail(error, "--ref: %s is not in a git repository", here->cwd);
    if (!git_commit_open(arena, &repository, ref, &c.commit, &cause))
        return fail_with(error, "--ref", &cause);
    c.top = repository.top;

    /* Before loading them, so that a changed file cannot start a search of the whole disk. */
    compare_discovered(&c, here->cwd);
    if (error->count == 0 && c.different.count == 0) {
        struct policy_request request = {.ignore_variables = true};
        policy_steps_load(arena, request, all, &cause);
        vec_each (one, all)
            compare_step(&c, *one);
    }
    if (c.different.count > 0)
        return fail(error,
                    "the policy differs from the one in commit %.12s, so nothing here is trusted; "
                    "merge the change first, or review it and run `sbx trust`",
                    c.commit.id);
    if (cause.count > 0)
        fail_with(error, NULL, &cause);
    return error->count == 0 && path_all_known(arena, error);
}
