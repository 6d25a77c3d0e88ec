/* Converts the view to a list of mounts, and finds a mount point for each without creating any on
 * the host. Runs in the supervisor. A rule's `cover` is the nearest mount above it. */
#include "plan/plan.h"

#include "base/io.h"

#include <fcntl.h>

static bool is_bind(const struct rule *mount)
{
    return mount->kind >= MOUNT_WRITE && mount->kind <= MOUNT_PROTECT;
}

/* Whether sbx can create a mount point in it without modifying the host. */
static bool can_hold_mount_points(const struct rule *mount)
{
    return mount->kind == MOUNT_SKELETON || mount->kind == MOUNT_TMPFS ||
           mount->kind == MOUNT_HIDE || mount->kind == MOUNT_OVERLAY;
}

/* Whether a root caller's command acts as another owner under `rule` than under `cover`. */
static bool needs_id_map(const struct plan *plan, const struct rule *rule, const struct rule *cover)
{
    return plan->spec.options.change_ids && rule->named &&
           (!cover->named || cover->uid != rule->uid || cover->gid != rule->gid);
}

static bool changes_nothing(struct plan *plan, const struct rule *rule, const struct rule *cover)
{
    if (rule->inert || !cover || rule->forced)
        return rule->inert;
    /* Connecting to a socket through an overlay fails anyway. */
    if (rule->kind == MOUNT_HIDE)
        return !rule_shows(plan->arena, cover, rule->path, rule->source) ||
               (S_ISSOCK(rule->mode) && !rule->setting && cover->kind == MOUNT_OVERLAY);
    bool remaps = needs_id_map(plan, rule, cover);
    if (rule_is_user_overlay(rule) && rule_is_user_overlay(cover))
        return rule_shows(plan->arena, cover, rule->path, rule->source) &&
               !(remaps && S_ISDIR(rule->mode));
    return is_bind(rule) && is_bind(cover) && rule_access(rule) == rule_access(cover) && !remaps &&
           rule_shows(plan->arena, cover, rule->path, rule->source);
}

/* Adds mounts and sorts the list again. If a path already has a mount, that mount is kept. */
static void merge(struct plan *plan, const rules *added)
{
    rules *mounts = &plan->mounts;
    if (added->count == 0)
        return;
    vec_each (mount, added) {
        vec_push(plan->arena, mounts, *mount);
        mounts->items[mounts->count - 1].layer = LAYER_BUILT_IN - 1;
    }
    rules_sort(mounts);
    size_t kept = 0;
    vec_each (mount, mounts) {
        kept -= kept > 0 && text_equal(mounts->items[kept - 1].path, mount->path);
        mounts->items[kept++] = *mount;
    }
    mounts->count = kept;
}

/* Returns a mount that shows at `path` what `cover` already shows there. */
static struct rule part_of(struct plan *plan, const struct rule *cover, const char *path,
                           mode_t mode)
{
    struct rule part = *cover;
    part.path = path;
    part.source = rule_source_at(plan->arena, cover, path);
    part.mode = mode;
    part.is_home = part.is_project = false;
    return part;
}

/* Renaming an ancestor of a mount would move the mount and free its path. A mount point cannot be
 * renamed (EBUSY), so make each writable ancestor and link a mount point. This is unnecessary for
 * directories in an overlay, which cannot rename the host's. */
static void pin(struct plan *plan)
{
    rules added = {0};
    vec_each (followed_link, &plan->view.followed_links) {
        const struct rule *cover = rules_covering(&plan->mounts, followed_link->link.path);
        if (!followed_link->pinned || (cover->kind != MOUNT_WRITE && !rule_is_user_overlay(cover)))
            continue;
        struct rule link = part_of(plan, cover, followed_link->link.path, S_IFLNK);
        link.kind = MOUNT_PROTECT;
        if (plan->backend->own_mounts)
            vec_push(plan->arena, &added, link);
        else
            plan_add_gap(
                plan, followed_link->setting ? followed_link->setting->key : KEY_PROTECT,
                followed_link->setting,
                text_format(plan->arena, "it cannot keep the link %s in place", link.path));
    }
    merge(plan, &added);

    added.count = 0;
    vec_each (mount, &plan->mounts) {
        const struct rule *cover = rules_above(&plan->mounts, mount->path);
        if (mount->kind < MOUNT_READ || !cover || cover->kind != MOUNT_WRITE)
            continue;
        for (const char *path = mount->path;
             !text_equal(path = path_parent(plan->arena, path), cover->path);)
            vec_push(plan->arena, &added, part_of(plan, cover, path, S_IFDIR | 0755));
    }
    merge(plan, &added);
}

static struct rule skeleton(const char *path)
{
    return (struct rule){.path = path, .kind = MOUNT_SKELETON, .mode = S_IFDIR | 0755};
}

/* A root caller's command cannot search another user's private directory to reach a mount beneath
 * it. Replace that directory with a skeleton; its other entries were unreachable anyway. */
static void replace_unsearchable_dirs(struct plan *plan)
{
    rules added = {0};
    vec_each (mount, &plan->mounts) {
        const struct rule *cover = rules_above(&plan->mounts, mount->path);
        const char *closed = NULL;
        if (!cover || rule_access(cover) == ACCESS_NONE)
            continue;
        for (const char *path = mount->path;
             !text_equal(path = path_parent(plan->arena, path), cover->path);) {
            struct stat status;
            if (lstat(rule_source_at(plan->arena, cover, path), &status) == 0 &&
                !(status.st_mode & S_IXOTH) && !(cover->named && status.st_uid == cover->uid))
                closed = path;
        }
        if (closed)
            vec_push(plan->arena, &added, skeleton(closed));
    }
    merge(plan, &added);
}

/* Replaces a read-only directory with a skeleton that shows each of its entries. */
static bool split(struct plan *plan, struct rule *cover, const char *path, struct error *error)
{
    const char *source = rule_source_at(plan->arena, cover, path);
    AUTO_CLOSEDIR DIR *directory = io_open_directory(AT_FDCWD, source);
    if (!directory)
        return fail_errno(error, "cannot make a mount point under %s", path);
    rules added = {0};
    vec_push(plan->arena, &added, skeleton(path));
    for (const struct dirent *entry; (entry = io_next_entry(directory));) {
        struct resolved found = path_resolve(plan->arena, source, entry->d_name);
        struct rule part =
            part_of(plan, cover, path_join(plan->arena, path, entry->d_name), found.status.st_mode);
        if (found.links.count > 0)
            part = (struct rule){
                .path = part.path, .kind = MOUNT_SYMLINK, .text = found.links.items[0].target};
        if ((found.links.count > 0 || !found.missing) && !rules_at(&plan->mounts, part.path))
            vec_push(plan->arena, &added, part);
    }
    if (text_equal(cover->path, path))
        *cover = skeleton(path);
    merge(plan, &added);
    return true;
}

static bool refuse_point(const struct rule *mount, const char *cause, struct error *error)
{
    return mount->setting ? fail_setting(error, mount->setting, "%s %s", mount->path, cause)
                          : fail(error, "%s %s", mount->path, cause);
}

static bool ensure_mount_points(struct plan *plan, struct error *error)
{
    for (size_t i = 1; i < plan->mounts.count; i++) {
        const struct rule *mount = &plan->mounts.items[i];
        struct rule *cover = rules_above(&plan->mounts, mount->path);
        if (!S_ISDIR(cover->mode))
            return refuse_point(mount, "lies beneath a file", error);
        if (!is_bind(cover) || rule_shows(plan->arena, cover, mount->path, mount->source))
            continue;
        struct stat status;
        const char *path = mount->path;
        while (lstat(rule_source_at(plan->arena, cover, path), &status) < 0 &&
               !text_equal(path, cover->path))
            path = path_parent(plan->arena, path);
        if (path == mount->path && S_ISDIR(status.st_mode) != S_ISDIR(mount->mode))
            return refuse_point(mount,
                                S_ISDIR(status.st_mode)
                                    ? "is a directory, so a file cannot show there"
                                    : "is not a directory",
                                error);
        if (path == mount->path)
            continue;
        if (cover->kind == MOUNT_WRITE)
            return refuse_point(
                mount, "does not exist, and sbx leaves no placeholder on the host; create it first",
                error);
        if (!split(plan, cover, path, error))
            return false;
        i = 0; /* the list has changed */
    }
    return true;
}

/* Recreates the host's symbolic links that rules were resolved through. */
static void add_links(struct plan *plan)
{
    rules added = {0};
    vec_each (followed_link, &plan->view.followed_links) {
        const char *path = followed_link->link.path;
        const struct rule *cover = rules_covering(&plan->mounts, path);
        if (!followed_link->pinned && !rules_any_within(&plan->mounts, path) &&
            can_hold_mount_points(cover) && cover->kind != MOUNT_OVERLAY)
            vec_push(plan->arena, &added,
                     (struct rule){
                         .path = path, .kind = MOUNT_SYMLINK, .text = followed_link->link.target});
    }
    merge(plan, &added);
}

static void choose_points(struct plan *plan)
{
    const rules *mounts = &plan->mounts;
    unsigned overlays = 0;
    for (size_t i = 0; i < mounts->count; i++) {
        struct rule *mount = &mounts->items[i];
        const struct rule *cover = rules_above(mounts, mount->path);
        mount->overlay_index = mount->kind == MOUNT_OVERLAY ? overlays++ : 0;
        mount->has_children = i + 1 < mounts->count && path_within(mount[1].path, mount->path);
        if (!cover)
            continue;
        bool already = (cover->kind == MOUNT_SKELETON &&
                        (mount->kind == MOUNT_SKELETON || mount->kind == MOUNT_TEXT_FILE));
        mount->point = mount->kind == MOUNT_SYMLINK || already ? POINT_ONLY
                       : can_hold_mount_points(cover)          ? POINT_MADE
                                                               : POINT_EXISTS;
        mount->from_parent_mount = is_bind(mount) && cover->kind == MOUNT_WRITE &&
                                   rule_shows(plan->arena, cover, mount->path, mount->source) &&
                                   !needs_id_map(plan, mount, cover) &&
                                   !(cover->setting && cover->setting->noexec) &&
                                   (mount->named || !cover->named);
        /* A whiteout needs no mount and survives the host replacing the file. It also gives ENOENT,
         * which tools tolerate for a configuration file. */
        mount->whiteout = mount->kind == MOUNT_HIDE && cover->is_home &&
                          cover->kind == MOUNT_OVERLAY && !mount->has_children &&
                          mount->layer != LAYER_LAST && plan->backend->own_mounts;
    }
}

static bool is_only_overlaid(struct plan *plan, const char *path)
{
    const struct rule *cover = rules_covering(&plan->mounts, path);
    if (!cover || !rule_is_user_overlay(cover) || !text_equal(cover->source, cover->path))
        return false;
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_WRITE && !text_equal(mount->source, mount->path) &&
            path_within(path, mount->source))
            return false;
    return path_resolve(plan->arena, "/", path).links.count == 0;
}

/* Stops watching names under an overlay: the command cannot create them on the host. */
static void drop_overlaid(struct plan *plan, strings *watched)
{
    strings kept = {0};
    vec_each (path, watched) {
        strings *list = is_only_overlaid(plan, *path) ? &plan->view.overlaid : &kept;
        vec_push(plan->arena, list, *path);
    }
    *watched = kept;
}

bool plan_mounts(struct plan *plan, struct error *error)
{
    vec_each (rule, &plan->view.settled)
        if (!changes_nothing(plan, rule, rules_above(&plan->mounts, rule->path)))
            vec_push(plan->arena, &plan->mounts, *rule);
    pin(plan);
    if (plan->spec.options.change_ids)
        replace_unsearchable_dirs(plan);
    if (!ensure_mount_points(plan, error))
        return false;
    add_links(plan);
    choose_points(plan);
    if (plan->policy->values[KEY_OVERLAY].count > 0 || plan->policy->layers->discards_writes) {
        drop_overlaid(plan, &plan->view.missing_protected);
        drop_overlaid(plan, &plan->view.quarantine);
    }
    return true;
}
