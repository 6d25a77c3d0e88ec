/* Turns the paths that a policy grants into rules; see view_gather in file_view.h. */
#include "plan/file_view.h"

#include "plan/git.h"
#include "plan/sbx_state_dirs.h"
#include "plan/shared_libraries.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

typedef bool gatherer(struct view *view, const struct setting *setting, struct error *error);

/* Resolves a path, and finds the policy layer that its grant counts in. A grant reached through a
 * symbolic link in a writable directory loses to any hide or protect, since an earlier run may have
 * made the link. */
static bool resolve_grant(struct view *view, const struct setting *setting, const char *path,
                          struct resolved *found, int *layer, struct error *error)
{
    struct error cause = {0};
    bool via_untrusted_link = false;
    *found = path_follow(view->arena, &view->last_dir, view_path_of(view, path));
    if (!writable_dirs_check_links(&view->writable_dirs, found, &via_untrusted_link, &cause))
        return fail_setting(error, setting, "%s", cause.text);
    *layer = via_untrusted_link ? LAYER_BUILT_IN : (int)setting->origin.layer;
    return true;
}

static enum mount_kind writing(const struct view *view)
{
    return policy_says_yes(view->policy, KEY_READONLY) ? MOUNT_READ : MOUNT_WRITE;
}

/* Adds the rule for a setting's host path. `*rule` is NULL if that may be missing, and is. */
static bool grant(struct view *view, const struct setting *setting, enum mount_kind kind,
                  struct rule **rule, struct error *error)
{
    int layer = 0;
    struct resolved found;
    if (!resolve_grant(view, setting, setting->text, &found, &layer, error))
        return false;
    *rule = view_show_found(view, kind, found, layer, setting);
    if (!*rule)
        return setting->optional || (setting->create && errno == ENOENT) ||
               fail_setting(error, setting, "cannot use %s: %s", setting->written, strerror(errno));
    (*rule)->named = setting->origin.kind != FROM_PRESET || setting->text[0] != '/';
    (*rule)->is_project = text_equal((*rule)->source, view->policy->layers->project);
    return true;
}

static bool gather_read(struct view *view, const struct setting *setting, struct error *error)
{
    struct rule *rule = NULL;
    return grant(view, setting, MOUNT_READ, &rule, error);
}

static bool gather_write(struct view *view, const struct setting *setting, struct error *error)
{
    const struct policy_layers *layers = view->policy->layers;
    if (setting->origin.kind == FROM_PRESET && text_equal(setting->text, ".") &&
        project_is_too_wide(view->arena, layers, layers->project)) {
        vec_push(view->arena, &view->notices,
                 text_format(view->arena,
                             "%s is too wide to be a project, so changes to it are not "
                             "kept; change to a project's directory, or pass -w DIR",
                             layers->project));
        return true;
    }
    if (setting->origin.layer == 0 &&
        (text_equal(layers->project, "/tmp") || text_equal(layers->project, "/var/tmp")))
        vec_push(view->arena, &view->notices,
                 text_format(view->arena,
                             "%s is the project, so it is the host's and not private; work in a "
                             "directory beneath it",
                             layers->project));
    struct rule *rule = NULL;
    if (!grant(view, setting, setting->writable ? MOUNT_WRITE : writing(view), &rule, error))
        return false;
    if (rule)
        git_grant(view, rule);
    return true;
}

static bool gather_overlay(struct view *view, const struct setting *setting, struct error *error)
{
    struct rule *rule = NULL;
    if (!grant(view, setting, MOUNT_OVERLAY, &rule, error))
        return false;
    if (rule && !S_ISDIR(rule->mode) && !git_grant(view, rule))
        return fail_setting(error, setting, "%s is not a directory; name the one that holds it",
                            setting->written);
    return true;
}

/* Moves the newest rule to a mount's destination. */
static struct rule *relocate(struct view *view, const char *place)
{
    struct rule moved = view->asked.items[--view->asked.count];
    struct rule *rule = view_place(view, moved.kind, view_path_of(view, place));
    moved.path = rule->path;
    *rule = moved;
    return rule;
}

/* Keeps a destination as written, and forgets all followed links but the first `links`. */
static void keep_verbatim(struct view *view, struct rule *rule, const char *place, size_t links)
{
    rule->path = place;
    rule->forced = true;
    view->followed_links.count = links;
}

static bool gather_mount(struct view *view, const struct setting *setting, struct error *error)
{
    struct rule *rule = NULL;
    int layer = 0;
    size_t links = view->followed_links.count;
    if ((!setting->verbatim &&
         !resolve_grant(view, setting, setting->second, &(struct resolved){0}, &layer, error)) ||
        !grant(view, setting, setting->writable ? writing(view) : MOUNT_READ, &rule, error))
        return false;
    if (rule) {
        rule->is_project = false;
        rule->named &= !setting->other_permissions;
        rule = relocate(view, setting->second);
        if (setting->verbatim)
            keep_verbatim(view, rule, setting->second, links);
    }
    return true;
}

static bool gather_tmpfs(struct view *view, const struct setting *setting, struct error *error)
{
    int layer = (int)setting->origin.layer;
    size_t links = view->followed_links.count;
    if (!setting->verbatim &&
        !resolve_grant(view, setting, setting->text, &(struct resolved){0}, &layer, error))
        return false;
    enum mount_kind kind = setting->verbatim && !setting->writable ? MOUNT_SKELETON : MOUNT_TMPFS;
    struct rule *rule = view_place(view, kind, view_path_of(view, setting->text));
    rule->layer = layer;
    rule->setting = setting;
    if (setting->verbatim)
        keep_verbatim(view, rule, setting->text, links);
    return true;
}

static bool gather_special(struct view *view, const struct setting *setting, struct error *error)
{
    bool device = setting->key == KEY_DEVICE;
    struct rule *rule = NULL;
    if (!grant(view, setting, device ? MOUNT_DEVICE : MOUNT_READ, &rule, error))
        return false;
    if (!rule)
        return true;
    rule->forced = true;
    if (device)
        return S_ISCHR(rule->mode) || S_ISBLK(rule->mode) ||
               fail_setting(error, setting, "%s is not a device; use read or write",
                            setting->written);
    return S_ISSOCK(rule->mode) ||
           fail_setting(error, setting, "%s is not a Unix socket", setting->written);
}

static bool gather_program(struct view *view, const struct setting *setting, struct error *error)
{
    struct rule *rule = NULL;
    struct error cause = {0};
    strings needed = {0};
    if (!grant(view, setting, MOUNT_READ, &rule, error))
        return false;
    if (rule && !program_needs(view->arena, rule->source, &needed, &cause))
        return fail_setting(error, setting, "%s", cause.text);
    /* The program chose these names, so any hide beats them. */
    vec_each (path, &needed)
        view_show(view, MOUNT_READ, *path, LAYER_BUILT_IN, setting);
    return true;
}

static bool gather_cache(struct view *view, const struct setting *setting, struct error *error)
{
    const char *path = view_path_of(view, setting->text);
    const char *directory = state_project_cache(view->arena, view->policy->layers, path);
    int layer = 0;
    /* A toolchain's preset keeps no cache where the home directory is not the usual scratch one:
     * under judge, one submission would find what another left. */
    if (setting->origin.kind == FROM_PRESET && !view->scratch_home)
        return true;
    if (!directory)
        return fail_setting(error, setting,
                            "there is nowhere to keep it; set HOME or XDG_CACHE_HOME");
    if (!resolve_grant(view, setting, setting->text, &(struct resolved){0}, &layer, error))
        return false;
    struct rule *rule = view_place(view, writing(view), path);
    rule->source = path_follow(view->arena, &view->last_dir, directory).path;
    rule->layer = layer;
    rule->setting = setting;
    rule->named = true;
    rule->uid = geteuid();
    rule->gid = getegid();
    vec_push(view->arena, &view->creations, (struct creation){rule->source, .is_state = true});
    return true;
}

bool view_gather(struct arena *arena, const struct policy *policy, enum home_kind home,
                 const struct view *system_view, struct view *view, struct error *error)
{
    static const struct {
        enum key_id key;
        gatherer *gather;
    } steps[] = {
        {KEY_READ, gather_read},       {KEY_WRITE, gather_write},
        {KEY_MOUNT, gather_mount},     {KEY_TMPFS, gather_tmpfs},
        {KEY_DEVICE, gather_special},  {KEY_ALLOW_SOCKET, gather_special},
        {KEY_PROGRAM, gather_program}, {KEY_CACHE, gather_cache},
        {KEY_OVERLAY, gather_overlay},
    };
    size_t before = error->count;
    *view = (struct view){.arena = arena,
                          .policy = policy,
                          .system_view = system_view,
                          .writable_dirs = writable_dirs_of(arena, policy->layers, policy)};
    if (!builtin_rules_gather(view, home, error) || !path_all_known(arena, error))
        return false;
    for (size_t i = 0; i < COUNT(steps); i++)
        vec_each (setting, &policy->values[steps[i].key])
            steps[i].gather(view, *setting, error);
    vec_each (rule, &view->asked)
        if (policy->layers->discards_writes && rule->kind == MOUNT_WRITE && S_ISDIR(rule->mode))
            rule->kind = MOUNT_OVERLAY;
    restrictions_gather(view, error);
    git_protect(view);
    return error->count == before;
}
