/* A plan as text for a person, and as JSON; see verbs.h. */
#include "cmd/verbs.h"

#include "base/json.h"
#include "plan/scratch_home.h"
#include "policy/value.h"

#include <stdio.h>
#include <string.h>

/* A path that contains a variable is shown unexpanded. */
static const char *shown_value(const struct plan *plan, const struct setting *setting, bool quoted)
{
    enum value_type type = key_get(setting->key)->type;
    bool everywhere = setting->key == KEY_PROTECT && setting->origin.layer == 0;
    if (setting->expanded.count > 0)
        return setting->written;
    if (quoted || setting->second || setting->pattern)
        return value_format(plan->arena, setting,
                            everywhere ? NULL : plan->policy->layers->project);
    return type >= TYPE_PATH && type <= TYPE_PATTERN && !everywhere
               ? view_path_of(&plan->view, setting->text)
               : setting->text;
}

static const char *enforcement_text(const struct plan *plan, enum key_id item)
{
    const struct enforcement *enforced = &plan->enforced[item];
    if (!enforced->gap && item == KEY_HOME && plan->view.home && plan->home.unavailable)
        return text_format(plan->arena, "%s: read-only instead, as %s", enforced->mechanism,
                           plan->home.unavailable);
    if (!enforced->gap)
        return enforced->mechanism;
    return text_format(plan->arena, "%s: %s", enforced->waived ? "waived" : "not enforced",
                       enforced->gap);
}

static void print_row(const struct plan *plan, const char *name, const char *value,
                      const char *origin, const char *how)
{
    struct arena *arena = plan->arena;
    printf("%-16s %-36s %-18s %s\n", name, text_printable(arena, value),
           text_printable(arena, origin), text_printable(arena, how ? how : "-"));
}

static strings variable_names(const struct plan *plan)
{
    strings names = {0};
    vec_each (variable, &plan->variables)
        vec_push(plan->arena, &names, variable->name);
    strings_sort(&names);
    return names;
}

void explain_text(const struct plan *plan)
{
    struct arena *arena = plan->arena;
    strings names = variable_names(plan);
    printf("project:   %s\nback end:  %s\nvariables: %s\n\n",
           text_printable(arena, plan->policy->layers->project), plan->backend->name,
           text_printable(arena, text_join(arena, &names, " ")));
    print_row(plan, "KEY", "VALUE", "FROM", "ENFORCED BY");
    for (enum key_id key = 0; key < KEY_COUNT; key++)
        vec_each (setting, &plan->policy->values[key])
            print_row(plan, key_get(key)->name, shown_value(plan, *setting, true),
                      origin_text(arena, &(*setting)->origin), enforcement_text(plan, key));
    for (enum key_id item = KEY_COUNT; item < ITEM_COUNT; item++)
        if (enforcement_text(plan, item))
            print_row(plan, key_get(item)->name, "guaranteed", "sbx", enforcement_text(plan, item));
    vec_each (notice, &plan->view.notices)
        printf("\nnote: %s\n", text_printable(arena, *notice));
}

struct path_access {
    const char *access;
    const char *rule;
};

/* Landlock cannot restrict a path beneath a writable directory. */
static bool landlock_leaves_writable(const struct plan *plan, const char *path)
{
    vec_each (rule, &plan->view.settled)
        if (!rule->inert && rule_access_in_place(rule) == ACCESS_WRITE &&
            path_within(path, rule->path))
            return plan->backend->grants_only;
    return false;
}

static const char *with_gap(const struct plan *plan, const struct rule *rule, const char *why)
{
    enum key_id key = rule_key(rule);
    return text_format(plan->arena, "%s; %s is %s", why, key_get(key)->name,
                       plan->enforced[key].waived ? "waived" : "not enforced");
}

static struct path_access apply_scratch_home(const struct plan *plan, const struct rule *rule,
                                             const char *path, const char *why)
{
    struct arena *arena = plan->arena;
    const char *name = scratch_home_name(arena, rule, path);
    if (scratch_home_is_read_only(plan, rule, path))
        return (struct path_access){
            "read-only",
            text_format(arena, "%s; ~/%.*s exists, and its name does not start with a dot", why,
                        (int)strcspn(name, "/"), name)};
    const char *copy = scratch_home_is_cache(name) ? ", with no copy, as it is a cache"
                       : scratch_home_is_hidden(plan, name, path)
                           ? ", with no copy, as the policy hides that name"
                           : " once a copy is saved";
    return (struct path_access){"writable",
                                text_format(arena, "%s; changes are thrown away%s", why, copy)};
}

/* The access to a real path, given its deciding rule and what the back end can enforce. */
static struct path_access apply_rule(const struct plan *plan, const char *path)
{
    struct arena *arena = plan->arena;
    const struct rule *rule = view_deciding(&plan->view, path);
    const struct setting *setting = rule->setting ? rule->setting
                                    : text_equal(rule->path, "/")
                                        ? policy_get(plan->policy, KEY_ROOT)
                                        : NULL;
    const char *why = setting ? text_format(arena, "%s = %s, %s", key_get(setting->key)->name,
                                            shown_value(plan, setting, true),
                                            origin_text(arena, &setting->origin))
                              : text_format(arena, "sbx's own rule for %s", rule->path);
    if (!plan->backend->isolates)
        return (struct path_access){"writable", "backend = none isolates nothing"};
    if (rule_access_in_place(rule) != ACCESS_WRITE && landlock_leaves_writable(plan, path))
        return (struct path_access){"writable", with_gap(plan, rule, why)};
    if (!plan->backend->mounts && rule->kind != MOUNT_HIDE) {
        if (rule_access_in_place(rule) == ACCESS_NONE)
            return (struct path_access){
                "hidden", text_format(arena, "%s; closed, as nothing is mounted", why)};
        if (rule->kind == MOUNT_OVERLAY)
            return (struct path_access){"read-only", with_gap(plan, rule, why)};
    }
    switch (rule->kind) {
    case MOUNT_HIDE:
        return (struct path_access){
            "hidden",
            rule->source
                ? why
                : text_format(arena,
                              "%s; it does not exist yet, and is covered only if it does at launch",
                              why)};
    case MOUNT_SKELETON:
        return (struct path_access){"absent", why};
    case MOUNT_TMPFS:
        return (struct path_access){"writable",
                                    text_format(arena, "%s; private and empty at first", why)};
    case MOUNT_OVERLAY:
        if (rule_is_scratch_home(rule) && policy_number(plan->policy, KEY_HOME) == HOME_SCRATCH)
            return apply_scratch_home(plan, rule, path, why);
        return (struct path_access){"writable",
                                    text_format(arena, "%s; changes are thrown away", why)};
    default:
        return (struct path_access){rule_access(rule) == ACCESS_WRITE ? "writable" : "read-only",
                                    why};
    }
}

/* Only the native back end stops a hidden or protected link from being replaced. */
static bool is_replaceable(const struct plan *plan, const char *link)
{
    vec_each (followed_link, &plan->view.followed_links)
        if (followed_link->pinned && text_equal(followed_link->link.path, link))
            return landlock_leaves_writable(plan, link) ||
                   (plan->backend->mounts && !plan->backend->own_mounts &&
                    rules_covering(&plan->view.settled, link)->kind == MOUNT_WRITE);
    return false;
}

static struct path_access access_of(const struct plan *plan, const char *name)
{
    struct arena *arena = plan->arena;
    struct resolved found =
        path_resolve(arena, "/", path_join(arena, plan->policy->layers->cwd, name));
    struct path_access result = apply_rule(plan, found.path);
    vec_each (link, &found.links)
        if (is_replaceable(plan, link->path))
            result.rule =
                text_format(arena, "%s; the link %s can be replaced", result.rule, link->path);
    return result;
}

void explain_paths(const struct plan *plan, const strings *paths)
{
    vec_each (path, paths) {
        struct path_access result = access_of(plan, *path);
        puts(text_printable(plan->arena, text_format(plan->arena, "%s: %s (%s)", *path,
                                                     result.access, result.rule)));
    }
}

static json_t *list_or_single(enum key_id key, const strings *texts)
{
    return key_get(key)->list ? json_texts(texts) : json_text(texts->count ? *texts->items : NULL);
}

static json_t *describe_item(const struct plan *plan, enum key_id item)
{
    const struct enforcement *enforced = &plan->enforced[item];
    json_t *entry = json_object();
    if (item < KEY_COUNT) {
        strings values = {0};
        strings origins = {0};
        vec_each (setting, &plan->policy->values[item]) {
            vec_push(plan->arena, &values, shown_value(plan, *setting, false));
            vec_push(plan->arena, &origins, origin_text(plan->arena, &(*setting)->origin));
        }
        json_object_set_new(entry, "value", list_or_single(item, &values));
        json_object_set_new(entry, "origin", list_or_single(item, &origins));
    }
    json_object_set_new(entry, "enforced_by", json_text(enforced->mechanism));
    json_object_set_new(entry, "not_enforced", json_text(enforced->gap));
    json_object_set_new(entry, "waived", json_boolean(enforced->waived));
    return entry;
}

void explain_json(const struct plan *plan, const strings *paths)
{
    json_t *keys = json_object();
    json_t *guarantees = json_object();
    json_t *results = json_array();
    strings names = variable_names(plan);
    for (enum key_id item = 0; item < ITEM_COUNT; item++)
        json_object_set_new(item < KEY_COUNT ? keys : guarantees, key_get(item)->name,
                            describe_item(plan, item));
    vec_each (path, paths) {
        struct path_access result = access_of(plan, *path);
        json_array_append_new(results,
                              json_pack("{s:o, s:s, s:o}", "path", json_text(*path), "access",
                                        result.access, "rule", json_text(result.rule)));
    }
    json_auto_t *all = json_pack("{s:i, s:o, s:s, s:o, s:o, s:o, s:o}", "version", 1, "project",
                                 json_text(plan->policy->layers->project), "backend",
                                 plan->backend->name, "keys", keys, "guarantees", guarantees,
                                 "variables", json_texts(&names), "paths", results);
    fputs(json_line(plan->arena, all), stdout);
}
