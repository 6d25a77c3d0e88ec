/* Adds rules to a view, and computes the effective rule for each path; see file_view.h. */
#include "plan/file_view.h"

#include <errno.h>
#include <unistd.h>

const char *view_path_of(const struct view *view, const char *path)
{
    return path[0] == '/' ? path : path_join(view->arena, view->policy->layers->project, path);
}

void view_note_links(struct view *view, const struct resolved *found, bool pinned,
                     const struct setting *setting)
{
    vec_each (link, &found->links)
        vec_push(view->arena, &view->followed_links,
                 (struct followed_link){*link, pinned, setting});
}

static struct rule *add(struct view *view, enum mount_kind kind, const char *path)
{
    struct rule rule = {
        .path = path, .kind = kind, .layer = LAYER_BUILT_IN, .mode = S_IFDIR | 0755};
    vec_push(view->arena, &view->asked, rule);
    return &view->asked.items[view->asked.count - 1];
}

void view_note_source(struct rule *rule, const char *source, const struct stat *status)
{
    rule->source = source;
    rule->mode = status->st_mode;
    rule->uid = status->st_uid;
    rule->gid = status->st_gid;
}

/* In an image, a path is resolved through the image's symbolic links. */
static const char *path_in_root(const struct view *view, const char *path)
{
    return view->image ? path_resolve(view->arena, view->image, path).path : path;
}

struct rule *view_place(struct view *view, enum mount_kind kind, const char *path)
{
    if (view->image || path_within(path, "/dev") || path_within(path, "/proc"))
        return add(view, kind, path_within(path, "/dev") ? path : path_in_root(view, path));
    struct resolved found = path_follow(view->arena, &view->last_dir, path);
    view_note_links(view, &found, false, NULL);
    return add(view, kind, found.path);
}

struct rule *view_place_text(struct view *view, const char *path, mode_t mode, const char *text)
{
    struct rule *rule = view_place(view, MOUNT_TEXT_FILE, path);
    rule->mode = S_IFREG | mode;
    rule->text = text;
    return rule;
}

struct rule *view_show(struct view *view, enum mount_kind kind, const char *path, int layer,
                       const struct setting *setting)
{
    return view_show_found(view, kind, path_follow(view->arena, &view->last_dir, path), layer,
                           setting);
}

struct rule *view_show_found(struct view *view, enum mount_kind kind, struct resolved found,
                             int layer, const struct setting *setting)
{
    bool coming = found.missing == ENOENT && kind == MOUNT_WRITE && setting && setting->create;
    if (coming) {
        vec_push(view->arena, &view->creations, (struct creation){.path = found.path});
        /* It will belong to whoever owns the directory that it is made in. */
        for (const char *above = found.path; stat(above, &found.status) < 0 && above[1];)
            above = path_parent(view->arena, above);
    } else if (found.missing) {
        errno = found.missing;
        return NULL;
    }
    view_note_links(view, &found, false, NULL);
    struct rule *rule =
        add(view, kind, kind == MOUNT_DEVICE ? found.path : path_in_root(view, found.path));
    view_note_source(rule, found.path, &found.status);
    rule->layer = layer;
    rule->setting = setting;
    return rule;
}

void view_restrict(struct view *view, enum mount_kind kind, const char *path, int layer,
                   const struct setting *setting)
{
    struct stat status;
    if (!path_lstat(view->arena, path, &status) && errno != EACCES) {
        if (kind == MOUNT_PROTECT)
            vec_push(view->arena, &view->missing_protected, path);
        return;
    }
    view_restrict_found(view, kind, path_follow(view->arena, &view->last_dir, path), layer,
                        setting);
}

void view_restrict_found(struct view *view, enum mount_kind kind, struct resolved found, int layer,
                         const struct setting *setting)
{
    view_note_links(view, &found, true, setting);
    /* One run could remove a directory's search permission and the next restore it, so after EACCES
     * the rule applies to that directory. */
    bool closed = found.missing == EACCES;
    while (found.missing == EACCES)
        found = path_follow(view->arena, &view->last_dir, path_parent(view->arena, found.path));
    if (found.missing == ENOENT && kind == MOUNT_PROTECT)
        vec_push(view->arena, &view->missing_protected, found.path); /* a dangling link */
    if (found.missing || (closed && found.status.st_uid != geteuid()))
        return;
    struct rule *rule = add(view, kind, path_in_root(view, found.path));
    view_note_source(rule, found.path, &found.status);
    rule->layer = layer;
    rule->setting = setting;
}

static bool restricts(const struct rule *rule)
{
    return rule->kind >= MOUNT_PROTECT;
}

/* A host file that shows under a second name is hidden or protected there too. */
static void follow_aliases(struct view *view, rules *all)
{
    vec_each (alias, &view->asked) {
        if (restricts(alias) || rule_access(alias) == ACCESS_NONE ||
            text_equal(alias->source, alias->path))
            continue;
        vec_each (rule, &view->asked) {
            struct rule copy = *rule;
            if (!restricts(rule))
                continue;
            if (path_within(rule->source, alias->source)) {
                copy.path =
                    path_join(view->arena, alias->path, path_rest(rule->source, alias->source));
            } else if (path_within(alias->source, rule->source) && rule->layer > alias->layer &&
                       alias->setting && !alias->is_project) {
                copy.path = alias->path;
                copy.source = alias->source;
                copy.mode = alias->mode;
            } else {
                continue;
            }
            vec_push(view->arena, all, copy);
        }
    }
}

/* Limits a grant beneath a later layer's hide or protect rule to the access of the enclosing rule.
 * Returns false if the grant is dropped. */
static bool survives(struct rule *grant, const struct rule *cover, int hidden, int protected)
{
    enum access around = cover ? rule_access(cover) : ACCESS_NONE;
    if (grant->is_project || !cover)
        return true;
    if (grant->layer < hidden &&
        (cover->kind == MOUNT_HIDE || (around == ACCESS_NONE && grant->source)))
        return false;
    bool writes = grant->kind == MOUNT_WRITE || grant->kind == MOUNT_OVERLAY;
    if (writes && around != ACCESS_WRITE && (grant->layer < hidden || grant->layer < protected))
        grant->kind = MOUNT_READ;
    return true;
}

/* An overlay must leave the host's files unchanged, so an earlier layer's write rule beneath it,
 * such as the project's, becomes part of the overlay. */
static void absorb(struct arena *arena, struct rule *grant, const struct rule *cover)
{
    if (grant->kind != MOUNT_WRITE || !cover || !rule_is_user_overlay(cover) ||
        grant->layer >= cover->layer || !rule_shows(arena, cover, grant->path, grant->source))
        return;
    grant->kind = MOUNT_OVERLAY;
    grant->layer = cover->layer;
}

/* Applies the next rule for a path to `*held`, the effective rule so far, whose path is NULL at
 * first. A protect rule never adds access, so it does not override a hide. */
static void apply_rule(struct arena *arena, struct rule rule, const struct rule *cover,
                       struct rule *held)
{
    const struct rule *shown = held->path && !held->inert ? held : cover;
    if (restricts(&rule)) {
        bool applies =
            shown &&
            (shown->kind == MOUNT_TEXT_FILE || rule_shows(arena, shown, rule.path, rule.source)) &&
            (rule.kind == MOUNT_HIDE || shown->kind >= MOUNT_OVERLAY);
        if (!applies && shown == held && (rule.kind == MOUNT_PROTECT || held->kind == MOUNT_HIDE))
            return;
        if (!applies && shown == held)
            applies = true; /* hides a built-in mount, or another rule's mount point */
        rule.inert = !applies;
        if (applies && rule.kind == MOUNT_PROTECT) {
            rule.named = shown->named;
            rule.uid = shown->uid;
            rule.gid = shown->gid;
        }
    }
    *held = rule;
}

void view_settle(struct view *view)
{
    rules all = {0};
    vec_reserve(view->arena, &all, view->asked.count);
    vec_each (rule, &view->asked)
        vec_push(view->arena, &all, *rule);
    follow_aliases(view, &all);
    rules_sort(&all);

    view->settled = (rules){0};
    vec_reserve(view->arena, &view->settled, all.count);
    VEC(size_t) above = {0}; /* indexes of the settled ancestors of the current path */
    for (size_t i = 0; i < all.count;) {
        const char *path = all.items[i].path;
        while (above.count > 0 &&
               !path_within(path, view->settled.items[above.items[above.count - 1]].path))
            above.count--;
        const struct rule *parent =
            above.count ? &view->settled.items[above.items[above.count - 1]] : NULL;
        const struct rule *cover =
            parent && parent->inert ? rules_above(&view->settled, path) : parent;
        int hidden = parent ? parent->hidden_since : LAYER_BUILT_IN;
        int protected = parent ? parent->protected_since : LAYER_BUILT_IN;

        struct rule held = {0};
        for (; i < all.count && text_equal(all.items[i].path, path); i++) {
            struct rule *rule = &all.items[i];
            if (!restricts(rule) && !survives(rule, cover, hidden, protected))
                continue;
            absorb(view->arena, rule, cover);
            apply_rule(view->arena, *rule, cover, &held);
        }
        if (!held.path)
            continue;
        held.hidden_since = held.kind == MOUNT_HIDE && held.layer > hidden ? held.layer : hidden;
        held.protected_since =
            held.kind == MOUNT_PROTECT && held.layer > protected ? held.layer : protected;
        vec_push(view->arena, &above, view->settled.count);
        vec_push(view->arena, &view->settled, held);
    }
}

const struct rule *view_deciding(const struct view *view, const char *path)
{
    const struct rule *rule = rules_covering(&view->settled, path);
    /* A hide on a path that does not exist yet made no rule. */
    vec_each (item, &view->policy->values[KEY_HIDE]) {
        const struct setting *setting = *item;
        const char *hidden = view_path_of(view, setting->text);
        struct stat status;
        if (setting->pattern || !path_within(path, hidden) || !path_within(hidden, rule->path) ||
            (int)setting->origin.layer < rule->layer || lstat(hidden, &status) == 0)
            continue;
        struct rule *absent = arena_alloc(view->arena, 1, sizeof *absent);
        *absent = (struct rule){.path = hidden, .kind = MOUNT_HIDE, .setting = setting};
        return absent;
    }
    return rule;
}
