/* Lists what one run added, modified and deleted in its overlays and writable directories. Runs in
 * the supervisor, and trusts nothing that it finds. */
#include "features/features.h"
#include "features/overlay/internal.h"

#include <stdlib.h>

struct scan_request {
    const struct plan *plan;
    const struct rule *rule;
    int scratch;
    const struct watched *earlier; /* NULL before the launch */
};

struct watched {
    const struct rule *rule;
    struct buffer snapshot; /* all that a writable directory held */
    nanos clock_offset;     /* CLOCK_REALTIME less CLOCK_MONOTONIC at that time, or a little less */
    changeset before;       /* a session's earlier changes */
};

typedef VEC(struct watched) watched_dirs;

static bool is_watched(const struct rule *rule)
{
    return rule_is_user_overlay(rule) ||
           (rule->kind == MOUNT_WRITE && rule->setting && rule->setting->key != KEY_CACHE);
}

/* The paths beneath a tree that belong to other rules. Without a mount namespace, those are only
 * the other writable directories, since a waived `protect` stops no write. */
static strings find_mount_points(const struct plan *plan, const struct rule *tree)
{
    strings mount_points = {0};
    if (plan->backend->mounts)
        return mount_points_beneath(plan, tree);
    vec_each (rule, &plan->view.settled)
        if (rule > tree && rule->kind == MOUNT_WRITE && path_within(rule->path, tree->path))
            vec_push(plan->arena, &mount_points, path_rest(rule->path, tree->path));
    strings_sort(&mount_points);
    return mount_points;
}

static int open_upper(const struct scan_request *scan_request)
{
    const struct plan *plan = scan_request->plan;
    const struct rule *rule = scan_request->rule;
    return path_open(rule->layer_dir ? AT_FDCWD : scan_request->scratch,
                     rule->layer_dir ? path_join(plan->arena, rule->layer_dir, LAYER_UPPER)
                                     : text_format(plan->arena, OVERLAY_ENTRY, rule->overlay_index),
                     O_RDONLY | O_DIRECTORY, 0);
}

/* Both lists are in the order of path_compare. What lies in a directory that could not be listed
 * one of the two times is not known to have changed. */
static changeset compare(struct arena *arena, const changeset *old, const changeset *new)
{
    changeset found = {0};
    const char *unlisted = NULL;
    for (size_t i = 0, j = 0; i < old->count || j < new->count;) {
        int order = i == old->count   ? 1
                    : j == new->count ? -1
                                      : path_compare(old->items[i].path, new->items[j].path);
        struct change then = order <= 0 ? old->items[i++] : (struct change){0};
        struct change now = order >= 0 ? new->items[j++] : (struct change){0};
        struct change change = {order <= 0 ? then.path : now.path, then.after, now.after,
                                .list_errno = now.list_errno ? now.list_errno : then.list_errno};
        if (unlisted && (!*unlisted || path_within(change.path, unlisted)))
            continue;
        unlisted = change.list_errno ? change.path : NULL;
        if (order == 0 && (change.before.mode & S_IFMT) != (change.after.mode & S_IFMT)) {
            vec_push(arena, &found, (struct change){change.path, .before = change.before});
            for (; i < old->count && path_within(old->items[i].path, change.path); i++)
                vec_push(arena, &found,
                         (struct change){old->items[i].path, .before = old->items[i].after});
            change.before = (struct node){0};
        }
        if (change.list_errno || node_differs(&change.before, &change.after))
            vec_push(arena, &found, change);
    }
    return found;
}

static bool overlay_job(struct arena *arena, const void *context, struct buffer *result,
                        struct error *error)
{
    const struct scan_request *scan_request = context;
    const char *source = scan_request->rule->source;
    AUTO_CLOSE_LAYER struct scan scan = {
        -1, -1, find_mount_points(scan_request->plan, scan_request->rule), NULL, -1};
    if ((scan.lower = path_open(AT_FDCWD, source, O_RDONLY | O_DIRECTORY, 0)) < 0 ||
        (scan.upper = open_upper(scan_request)) < 0)
        return fail_errno(error, "cannot list the changes to %s", source);
    changeset found = scan_tree(arena, &scan);
    scan_pack(arena, &found, result);
    return true;
}

/* Passes on all that a writable directory or file holds. */
static bool scan_writable(struct arena *arena, const struct scan_request *scan_request,
                          scan_callback *callback, void *context, struct error *error)
{
    const char *source = scan_request->rule->source;
    if (!S_ISDIR(scan_request->rule->mode)) {
        struct change file = {.path = ""};
        if (!node_stat(AT_FDCWD, source, &file.after))
            return fail_errno(error, "cannot look at %s", source);
        callback(arena, context, &file);
        return true;
    }
    AUTO_CLOSE_LAYER struct scan scan = {
        -1, -1, find_mount_points(scan_request->plan, scan_request->rule), NULL, -1};
    /* Without a mount on it, the command could remove it. */
    if ((scan.upper = path_open(AT_FDCWD, source, O_RDONLY | O_DIRECTORY, 0)) < 0)
        return errno == ENOENT || fail_errno(error, "cannot list the changes to %s", source);
    bool quickly = !scan_request->earlier && snapshot_can_rely_on_ctime(arena, scan.upper, source);
    scan_each(arena, &scan, quickly ? clock_read(CLOCK_REALTIME) : 0, callback, context);
    return true;
}

static bool snapshot_job(struct arena *arena, const void *context, struct buffer *result,
                         struct error *error)
{
    return scan_writable(arena, context, snapshot_add, result, error);
}

/* The changes to a writable directory or file since its snapshot. */
static bool writable_job(struct arena *arena, const void *context, struct buffer *result,
                         struct error *error)
{
    const struct scan_request *scan_request = context;
    const struct watched *earlier = scan_request->earlier;
    nanos monotonic = clock_now();
    nanos set_back = earlier->clock_offset - (clock_read(CLOCK_REALTIME) - monotonic);
    struct snapshot_check check = {.rest = earlier->snapshot, .set_back = larger(0, set_back)};
    if (!scan_writable(arena, scan_request, snapshot_check, &check, error))
        return false;
    for (struct change deleted; snapshot_next(&check.rest, &deleted);)
        vec_push(arena, &check.then, deleted);
    changeset found = compare(arena, &check.then, &check.now);
    scan_pack(arena, &found, result);
    return true;
}

static bool scan_rule(struct scan_request scan_request, changeset *found, struct error *error)
{
    struct buffer bytes;
    owner_job *job = scan_request.rule->kind == MOUNT_WRITE ? writable_job : overlay_job;
    if (!owner_run(scan_request.plan->arena, job, &scan_request, &bytes, error))
        return false;
    *found = scan_unpack(scan_request.plan->arena, &bytes);
    return true;
}

/* A writable directory is walked whole before the launch. An overlay is not walked, unless it is a
 * session's, which holds the changes of earlier commands. */
static bool prepare(void *state, struct supervisor *s)
{
    const struct plan *plan = s->plan;
    struct error *error = &s->outcome->error;
    watched_dirs *watched = state;
    s->outcome->lists_changes = s->options->changes != LIST_NOTHING;
    if (plan && !s->spec->options.in_session && !overlay_state_prepare(plan, error))
        return false;
    if (!plan || !s->outcome->lists_changes)
        return true;
    const rules *all = plan->backend->mounts ? &plan->mounts : &plan->view.settled;
    nanos newest = 0;
    vec_each (rule, all) {
        struct watched tree = {.rule = rule};
        if (!is_watched(rule))
            continue;
        tree.clock_offset = clock_read(CLOCK_REALTIME);
        tree.clock_offset -= clock_now();
        struct scan_request scan_request = {plan, rule, .scratch = -1};
        if (rule->kind == MOUNT_WRITE
                ? !owner_run(plan->arena, snapshot_job, &scan_request, &tree.snapshot, error)
                : rule->layer_dir && !scan_rule(scan_request, &tree.before, error))
            return false;
        nanos now = clock_read(CLOCK_REALTIME);
        vec_each (change, &tree.before)
            newest = larger(newest, smaller(change->after.changed, now));
        struct change entry;
        for (struct buffer rest = tree.snapshot; snapshot_next(&rest, &entry);)
            newest = larger(newest, smaller(entry.after.changed, now));
        vec_push(plan->arena, watched, tree);
    }
    wait_for_later_ctime(newest);
    return true;
}

/* Adds a path as an overlay shows it, if it exists there. `own` is the overlay's changes to that
 * path, of which a change of type makes two. Without any, the host's file shows, and the changes in
 * `other` describe that. */
static void add_visible(struct arena *arena, changeset *visible, changeset own, changeset other)
{
    struct change entry = {0};
    vec_each (change, own.count > 0 ? &own : &other) {
        const struct node *node = own.count > 0 ? &change->after : &change->before;
        if (node->mode)
            entry = (struct change){change->path, .after = *node,
                                    .list_errno = own.count > 0 ? change->list_errno : 0};
    }
    if (entry.path)
        vec_push(arena, visible, entry);
}

/* Removes the changes to `path` from the front of a list, and returns them. */
static changeset take_path(changeset *list, const char *path)
{
    changeset taken = {list->items, 0, 0};
    for (; list->count > 0 && text_equal(list->items->path, path); list->items++, list->count--)
        taken.count++;
    return taken;
}

/* What happened in an overlay between two lists of its changes. It sorts both. */
static changeset compare_overlay(struct arena *arena, changeset old, changeset new)
{
    changeset then = {0};
    changeset now = {0};
    if (old.count > 0)
        qsort(old.items, old.count, sizeof *old.items, change_by_path);
    if (new.count > 0)
        qsort(new.items, new.count, sizeof *new.items, change_by_path);
    while (old.count > 0 || new.count > 0) {
        bool from_old =
            new.count == 0 || (old.count > 0 && change_by_path(old.items, new.items) < 0);
        const char *path = (from_old ? old : new).items->path;
        changeset earlier = take_path(&old, path);
        changeset later = take_path(&new, path);
        add_visible(arena, &then, earlier, later);
        add_visible(arena, &now, later, earlier);
    }
    return compare(arena, &then, &now);
}

static void add_found(const struct plan *plan, const char *tree, const changeset *found,
                      struct outcome *outcome)
{
    strings *warnings = &outcome->warnings;
    struct arena *arena = plan->arena;
    const char *project = plan->policy->layers->project;
    bool warned = false;
    vec_each (item, found) {
        struct change change = *item;
        change.path = path_join(arena, tree, change.path);
        if (change.list_errno && !warned)
            vec_push(arena, warnings,
                     text_format(arena, "changes in %.200s are not listed: %s", change.path,
                                 strerror(change.list_errno)));
        warned |= change.list_errno != 0;
        if (change.list_errno && change.before.mode == change.after.mode)
            continue;
        if (path_within(change.path, project))
            change.path = text_equal(change.path, project) ? "." : path_rest(change.path, project);
        const char *verb = !change.before.mode  ? "added"
                           : !change.after.mode ? "deleted"
                                                : "modified";
        vec_push(arena, &outcome->changes,
                 (struct file_change){change.path, verb, change.before.mode | change.after.mode,
                                      change.after.mode != 0, change.after.size,
                                      change.after.modified});
    }
}

static void finish(void *state, struct supervisor *s)
{
    const struct plan *plan = s->plan;
    const watched_dirs *watched = state;
    strings *warnings = &s->outcome->warnings;
    if (!s->started)
        return;
    s->outcome->changes_known = s->outcome->lists_changes;
    strings overlays = {0}; /* those with changes */
    bool host_changed = false;
    vec_each (tree, watched) {
        const struct rule *rule = tree->rule;
        struct error error = {0};
        changeset found = {0};
        if (rule->kind == MOUNT_OVERLAY && !plan->backend->mounts)
            continue; /* it was waived */
        if (!scan_rule((struct scan_request){plan, rule, s->scratch, tree}, &found, &error)) {
            vec_push(plan->arena, warnings, text_trim(plan->arena, error.text));
            s->outcome->changes_known = false;
            return;
        }
        if (rule->layer_dir)
            found = compare_overlay(plan->arena, tree->before, found);
        if (s->options->changes == LIST_UNIGNORED && S_ISDIR(rule->mode) &&
            !gitignore_filter(plan->arena, plan->backend, rule->source, &found, &error))
            vec_push(plan->arena, warnings,
                     text_format(plan->arena, "the changes include what git ignores in %s: %s",
                                 rule->source, text_trim(plan->arena, error.text)));
        add_found(plan, rule->source, &found, s->outcome);
        if (found.count > 0 && rule->kind == MOUNT_OVERLAY && !rule->layer_dir)
            vec_push(plan->arena, &overlays, rule->source);
        host_changed |= found.count > 0 && rule->kind == MOUNT_WRITE;
    }
    if (host_changed && overlays.count > 0)
        vec_push(plan->arena, &s->outcome->notices,
                 text_format(plan->arena,
                             "the changes in %s were discarded; the others were made on the host",
                             text_join(plan->arena, &overlays, ", ")));
}

const struct feature feature_changes = {sizeof(watched_dirs), .prepare = prepare, .finish = finish};
