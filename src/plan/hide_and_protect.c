/* Adds the hide and protect rules; see file_view.h. */
#include "plan/file_view.h"

#include "plan/sbx_state_dirs.h"
#include "policy/item_syntax.h"

#include <errno.h>
#include <string.h>

/* A path under a mount's destination also names the host file that shows there. */
static void restrict_path(struct view *view, const struct setting *setting, const char *path,
                          const rules *aliases)
{
    enum mount_kind kind = setting->key == KEY_HIDE ? MOUNT_HIDE : MOUNT_PROTECT;
    int layer = (int)setting->origin.layer;
    view_restrict(view, kind, path, layer, setting);
    vec_each (alias, aliases)
        if (path_within(path, alias->path))
            view_restrict(view, kind, rule_source_at(view->arena, alias, path), layer, setting);
}

/* Patterns are looked for on the host, where a mount's destination is something else. A preset's
 * may start above the project, but is meant for the project too, so it is checked as written. */
static void check_pattern(const struct view *view, const struct setting *setting,
                          const rules *aliases, struct error *error)
{
    const char *text = setting->origin.kind == FROM_PRESET ? setting->written : setting->text;
    const char *pattern = view_path_of(view, item_unescape(view->arena, text));
    vec_each (alias, aliases)
        if (alias->setting && alias->setting->key != KEY_CACHE &&
            path_within(pattern, alias->path) && !path_within(pattern, alias->source) &&
            (alias->path[1] || !path_within(pattern, view->policy->layers->project)))
            setting_error(error, setting, "a pattern is matched on the host; write %s",
                          rule_source_at(view->arena, alias, pattern));
}

/* What the policy was read from must not change, nor what decides where discovery stops. */
static void protect_policy(struct view *view)
{
    const struct policy_layers *layers = view->policy->layers;
    const struct setting *profile = policy_get(view->policy, KEY_SECCOMP);
    if (profile->number == SECCOMP_FILE)
        view_restrict(view, MOUNT_PROTECT, profile->text, 0, NULL);
    vec_each (file, &layers->files)
        if (!file->is_stream && !path_within(file->path, "/proc"))
            view_restrict(view, MOUNT_PROTECT, file->path, 0, NULL);
    for (const char *below = layers->cwd; strlen(below) > strlen(layers->project);
         below = path_parent(view->arena, below)) {
        view_restrict(view, MOUNT_PROTECT, path_join(view->arena, below, ".git"), 0, NULL);
        view_restrict(view, MOUNT_PROTECT, path_join(view->arena, below, ".hg"), 0, NULL);
    }
}

/* Where only the system's files show, as under judge, nothing of the home directory can, and
 * looking for the default secrets there would be a good part of planning. A checked-in policy is
 * judged against them all the same. */
static bool reaches_home(const struct view *view)
{
    const struct policy_layers *layers = view->policy->layers;
    bool reached = layers->discovered.count > 0;
    vec_each (rule, &view->asked)
        reached |= rule->source &&
                   (rule->setting || (layers->home && path_within(layers->home, rule->source)));
    return reached;
}

/* The default secrets lie in the home directory, which an image seldom has. */
static rules may_hold_home(const struct view *view, const rules *aliases)
{
    const char *home = view->policy->layers->home;
    rules kept = {0};
    struct stat status;
    vec_each (alias, aliases)
        if (!home || !path_within(home, alias->path) ||
            lstat(rule_source_at(view->arena, alias, home), &status) == 0 || errno != ENOENT)
            vec_push(view->arena, &kept, *alias);
    return kept;
}

static void hide_and_protect(struct view *view, struct error *error)
{
    const struct policy *policy = view->policy;
    rules aliases = {0};
    strings writable = {0};
    vec_each (rule, &view->asked) {
        if (rule_access(rule) != ACCESS_NONE && !text_equal(rule->source, rule->path))
            vec_push(view->arena, &aliases, *rule);
        if ((rule->kind == MOUNT_WRITE || rule_is_user_overlay(rule)) && S_ISDIR(rule->mode) &&
            rule->setting->key != KEY_CACHE)
            vec_push(view->arena, &writable, rule->source);
    }
    rules home_aliases = view->reaches_home ? may_hold_home(view, &aliases) : aliases;
    for (enum key_id key = KEY_HIDE; key <= KEY_PROTECT; key++)
        vec_each (item, &policy->values[key]) {
            const struct setting *setting = *item;
            if (setting->origin.layer == 0 && !view->reaches_home)
                continue;
            if (setting->pattern) {
                check_pattern(view, setting, &aliases, error);
                vec_each (path, &setting->matches)
                    restrict_path(view, setting, *path, &aliases);
            } else if (setting->origin.layer == 0 && key == KEY_PROTECT) {
                vec_each (directory, &writable)
                    view_restrict(view, MOUNT_PROTECT,
                                  path_join(view->arena, *directory, setting->text), 0, setting);
            } else {
                restrict_path(view, setting, view_path_of(view, setting->text),
                              setting->origin.layer == 0 ? &home_aliases : &aliases);
            }
        }
}

/* Where a run could make the directory for trust records, sbx makes it first, to hide it. */
static void hide_own_state(struct view *view)
{
    const struct policy_layers *layers = view->policy->layers;
    for (enum state_kind kind = 0; kind < STATE_KINDS; kind++) {
        const char *path = state_directory(view->arena, layers, kind);
        const char *usual = state_default_directory(view->arena, layers, kind);
        struct stat status;
        if (!path)
            continue;
        /* Runs that are started without the XDG variable still rely on it. */
        if (usual && !text_equal(usual, path) && lstat(usual, &status) == 0)
            view_restrict(view, MOUNT_HIDE, usual, 0, NULL);
        struct resolved found = path_follow(view->arena, &view->last_dir, path);
        const char *real = found.path;
        if (!found.missing)
            view_restrict_found(view, MOUNT_HIDE, found, 0, NULL);
        else if (found.missing != ENOENT || found.links.count > 0)
            view_restrict(view, MOUNT_HIDE, path, 0, NULL);
        if (found.missing && writable_dirs_contain(&view->writable_dirs, real) &&
            lstat(path, &status) < 0) {
            vec_push(view->arena, &view->creations, (struct creation){real, .is_state = true});
            struct rule *rule = view_place(view, MOUNT_HIDE, real);
            rule->source = real;
            rule->layer = 0;
        }
    }
}

void restrictions_gather(struct view *view, struct error *error)
{
    view->reaches_home = reaches_home(view);
    hide_and_protect(view, error);
    protect_policy(view);
    hide_own_state(view);
}
