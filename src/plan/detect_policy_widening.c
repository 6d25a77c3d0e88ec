/* Finds what a checked-in policy widens; see trust.h. */
#include "plan/trust.h"

#include "plan/git.h"
#include "plan/plan.h"
#include "plan/requirements_files.h"
#include "plan/sbx_state_dirs.h"
#include "policy/presets.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

struct comparison {
    struct arena *arena;
    const struct policy_layers *layers;
    const struct checked_in *file;
    const char *own; /* the directory that the file may grant; NULL if it is too wide for that */
    struct policy without;
    struct policy with;
    struct policy add_ons; /* loaded when first needed */
    struct widenings *found;
};

static bool is_own(const struct comparison *c, const struct setting *setting)
{
    return setting && checked_in_has_layer(c->file, setting->origin.layer);
}

static void blame(struct comparison *c, const struct setting *setting)
{
    vec_each (line, &c->found->lines)
        if (*line == setting)
            return;
    vec_push(c->arena, &c->found->lines, (struct setting *)setting);
}

/* Whether `env_inherit = safe` or a built-in preset passes the variable. */
static bool is_harmless(struct comparison *c, const char *name)
{
    if (environment_is_safe(name) || text_equal(name, "PWD"))
        return true;
    if (!c->add_ons.layers) {
        struct policy_request request = {.policies = preset_names(c->arena)};
        struct policy_layers *layers = arena_alloc(c->arena, 1, sizeof *layers);
        struct error ignored = {0};
        *layers = (struct policy_layers){.cwd = c->layers->cwd, .project = c->layers->project};
        layers_add(c->arena, &request, layers, &ignored);
        policy_merge(c->arena, layers, 0, 0, &c->add_ons);
    }
    return policy_lists(&c->add_ons, KEY_ENV_KEEP, name);
}

/* Whether keeping a name, or a pattern of names, could undo an env_drop. */
static bool is_dropped(const struct comparison *c, const char *name)
{
    vec_each (drop, &c->without.values[KEY_ENV_DROP])
        if (strpbrk(name, "*?") || fnmatch((*drop)->text, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool widens(struct comparison *c, const struct setting *setting)
{
    enum key_id key = setting->key;
    const struct setting *before = policy_get(&c->without, key);
    if (policy_lists(&c->without, key, setting->text))
        return key == KEY_WAIVE ||
               key == KEY_ALLOW_SYSCALL; /* repeating these can extend their effect */
    if (key == KEY_ENV_KEEP || (key == KEY_ENV && !strchr(setting->text, '=')))
        return !is_harmless(c, setting->text) || is_dropped(c, setting->text);
    if (key == KEY_ENV && text_starts(setting->text, "PATH="))
        return policy_get(&c->without, KEY_ALLOW_COMMAND); /* allow_command searches PATH */
    if (key == KEY_TMP_SIZE && !before) /* a tmpfs may otherwise take half of the memory */
        return setting->number != UNLIMITED &&
               setting->number / sysconf(_SC_PAGESIZE) > sysconf(_SC_PHYS_PAGES) / 2;
    if (key == KEY_ROOT && setting->number > ROOT_PATH)
        return true;
    if (key == KEY_ALLOW_COMMAND)
        return before != NULL;
    if (key == KEY_CPUSET)
        return !policy_tightens(setting, before);
    if (key == KEY_SECCOMP && before->number == SECCOMP_FILE)
        return true; /* a built-in profile may be less strict than the file */
    if (key_get(key)->widens == WIDENS_BY_GROWING)
        return setting->number > policy_number(&c->without, key);
    return key_get(key)->widens == WIDENS_BY_CHANGE;
}

static void compare_values(struct comparison *c)
{
    for (enum key_id key = 0; key < KEY_COUNT; key++) {
        vec_each (setting, &c->with.values[key])
            if (is_own(c, *setting) && widens(c, *setting))
                blame(c, *setting);
        /* A secret allows the whole of its host once no allow_request narrows it. */
        bool narrows = key_get(key)->widens == WIDENS_BY_REMOVAL ||
                       (key == KEY_ALLOW_REQUEST && policy_get(&c->with, KEY_SECRET));
        if (narrows && is_own(c, c->with.cleared[key]))
            vec_each (setting, &c->without.values[key])
                if (!policy_lists(&c->with, key, (*setting)->text) ||
                    key_get(key)->type == TYPE_PATTERN)
                    if ((*setting)->origin.layer > 0 &&
                        (*setting)->origin.layer < c->file->first_layer)
                        blame(c, c->with.cleared[key]);
    }
    vec_each (setting, &c->layers->stack)
        vec_each (name, &(*setting)->expanded)
            if (is_own(c, *setting) && !is_harmless(c, *name))
                blame(c, *setting);
}

static bool is_inside(const struct comparison *c, const char *path)
{
    return c->own && path_within(path, c->own);
}

static bool is_read_line(const struct rule *rule)
{
    return rule->kind == MOUNT_READ && rule->setting && rule->setting->key == KEY_READ;
}

static bool grants_too_much(const struct comparison *c, const struct rule *rule,
                            const struct view *without)
{
    enum key_id key = rule->setting->key;
    bool of_host = rule_access(rule) != ACCESS_NONE && key != KEY_CACHE;
    /* `sbx session apply` copies an overlay's changes to the host. */
    bool writes = rule_access(rule) == ACCESS_WRITE || rule_is_user_overlay(rule);
    if (key == KEY_HOME || (key == KEY_CACHE && rule->setting->origin.kind == FROM_PRESET))
        return false;
    if ((of_host && !is_inside(c, rule->source)) || !is_inside(c, rule->path))
        return true;
    if (!of_host || rule->is_project)
        return false;
    vec_each (other, &without->asked) {
        bool bars = other->kind == MOUNT_HIDE ||
                    (writes && (other->kind == MOUNT_PROTECT || is_read_line(other)));
        if (bars && path_within(rule->source, other->source) && is_inside(c, other->source))
            return true;
        if (writes && key == KEY_MOUNT && is_read_line(other) &&
            path_within(other->source, rule->source))
            return true;
    }
    /* The file's whole directory may lie in something hidden. */
    const struct rule *cover = rules_covering(&without->settled, rule->source);
    return cover->kind == MOUNT_HIDE;
}

/* Access can also grow without a grant, through a cleared list or a different root. */
static void compare_access(struct comparison *c, const char *path, const struct view *without,
                           const struct view *with)
{
    const struct rule *before = rules_covering(&without->settled, path);
    const struct rule *after = rules_covering(&with->settled, path);
    bool barred = before->kind >= MOUNT_PROTECT || is_read_line(before);
    if (rule_access(after) <= rule_access(before) || (is_inside(c, path) && !barred) ||
        (after->setting && after->setting->key == KEY_CACHE))
        return;
    const struct setting *causes[] = {
        after->setting, before->setting ? c->with.cleared[before->setting->key] : NULL,
        policy_get(&c->with, KEY_ROOT), policy_get(&c->with, KEY_HOME)};
    for (size_t i = 0; i < COUNT(causes); i++)
        if (is_own(c, causes[i])) {
            blame(c, causes[i]);
            return;
        }
    /* No single line is the cause, so list every line that could be. */
    bool named = c->found->lines.count > 0;
    vec_each (setting, &c->layers->stack)
        if (!named && is_own(c, *setting) && key_get((*setting)->key)->widens == WIDENS_BY_ACCESS)
            blame(c, *setting);
}

static bool compare_views(struct comparison *c, struct error *error)
{
    struct view without;
    struct view with;
    if (!view_gather(c->arena, &c->without, (enum home_kind)policy_number(&c->without, KEY_HOME),
                     NULL, &without, error) ||
        !view_gather(c->arena, &c->with, (enum home_kind)policy_number(&c->with, KEY_HOME), NULL,
                     &with, error))
        return false;
    view_settle(&without);
    view_settle(&with);
    vec_each (rule, &with.asked)
        if (rule->kind < MOUNT_PROTECT && is_own(c, rule->setting) &&
            grants_too_much(c, rule, &without))
            blame(c, rule->setting);
    vec_each (rule, &without.settled)
        compare_access(c, rule->path, &without, &with);
    vec_each (rule, &with.settled)
        compare_access(c, rule->path, &without, &with);
    return true;
}

static void note_grant(struct comparison *c, enum key_id key, const char *path)
{
    const char *real =
        path_resolve(c->arena, "/", path_join(c->arena, c->layers->project, path)).path;
    vec_push(c->arena, &c->found->grants, text_format(c->arena, "%s %s", key_get(key)->name, real));
    const char *repository =
        (key == KEY_WRITE || key == KEY_OVERLAY) && text_equal(path_name(path), ".git")
            ? git_linked_repository(c->arena, real)
            : NULL;
    if (repository)
        vec_push(c->arena, &c->found->grants, text_format(c->arena, "write %s", repository));
}

/* Records a digest of a requirements file, so that a run cannot edit it to choose the downloads. */
static void note_manifest(struct comparison *c, const struct setting *setting)
{
    struct manifest manifest = {0};
    struct error reported_by_run = {0};
    if (manifest_read(c->arena, &c->with, setting, &manifest, &reported_by_run))
        vec_push(c->arena, &c->found->grants,
                 text_format(c->arena, "%s content %s %s", key_get(setting->key)->name,
                             state_name(c->arena, manifest.wanted.data),
                             state_name(c->arena, manifest.pinned.data)));
}

/* Returns whether any of the file's lines can add access to the view. */
static bool note_grants(struct comparison *c)
{
    bool reshapes = false;
    vec_each (item, &c->layers->stack) {
        const struct setting *setting = *item;
        const struct key *key = key_get(setting->key);
        if (!is_own(c, setting))
            continue;
        reshapes |= key->widens == WIDENS_BY_ACCESS;
        /* A preset's paths may change between releases, which must not invalidate the trust
         * record. */
        if (setting->origin.kind == FROM_PRESET || setting->clears || key->type == TYPE_PATTERN ||
            key->type == TYPE_ASSIGNMENT)
            continue;
        if (setting->text[0] == '/')
            note_grant(c, setting->key, setting->text);
        if (setting->text[0] == '/' && key->type == TYPE_PACKAGE)
            note_manifest(c, setting);
        if (setting->second)
            note_grant(c, setting->key, setting->second);
    }
    return reshapes;
}

bool widen_find(struct arena *arena, const struct policy_layers *layers,
                const struct checked_in *file, struct widenings *found, struct error *error)
{
    struct comparison c = {arena, layers, file, path_parent(arena, file->path), .found = found};
    *found = (struct widenings){0};
    if (project_is_too_wide(arena, layers, c.own))
        c.own = NULL;
    /* Files in subdirectories are checked separately. */
    unsigned end = layers->discovered.items[layers->discovered.count - 1].last_layer + 1;
    policy_merge(arena, layers, file->first_layer, end, &c.without);
    policy_merge(arena, layers, file->last_layer + 1, end, &c.with);
    compare_values(&c);
    return !note_grants(&c) || compare_views(&c, error);
}
