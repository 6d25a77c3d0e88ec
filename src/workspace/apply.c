/* Makes a store's changes on the host; see store_apply in store.h. Runs unconfined, in the child of
 * owner_run.
 *
 * It needs no journal. A change is a difference between the layer and the host, so one that has
 * been made is no longer found, and the layer gives up nothing until the host has it on disk. */
#include "workspace/store.h"

#include "util/io.h"
#include "workspace/conflict.h"
#include "workspace/guard.h"
#include "workspace/owner.h"
#include "workspace/platform.h"
#include "workspace/put.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct order {
    const char *store;
    bool force;
    strings chosen; /* real paths; none means all */
    const strings *written;
};

/* The work on one layer. */
struct work {
    struct layer *layer;
    struct scan sides;
    changeset pending;
};

struct applier {
    struct arena *arena;
    const struct order *order;
    struct error *error;
    size_t applied;
    bool conflicts;
};

static changeset find_pending(struct arena *arena, const struct scan *sides)
{
    changeset pending = scan_tree(arena, sides);
    layer_drop_special(&pending);
    return pending;
}

/* With a path come the directories that it needs, and whatever stands where they go. */
static bool is_chosen(const struct order *order, const char *path, const struct change *change)
{
    bool on_the_way = !change->before.mode ? S_ISDIR(change->after.mode)
                                           : !change->after.mode && !S_ISDIR(change->before.mode);
    vec_each (chosen, &order->chosen)
        if (path_within(path, *chosen) || (on_the_way && path_within(*chosen, path)))
            return true;
    return order->chosen.count == 0;
}

static void apply_change(struct applier *a, const struct work *work, const struct change *change)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_join(&arena, work->layer->tree, change->path);
    const char *cause = NULL;
    if (!is_chosen(a->order, path, change))
        return;
    if (guard_forbids(work->layer, change)) {
        cause = "it is hidden or protected";
    } else if (change->problem) {
        cause = strerror(change->problem);
    } else if (!a->order->force && conflict_found(work->layer, change)) {
        a->conflicts = true;
        cause = change->before.mode ? "it changed on the host meanwhile"
                                    : "it seems to have been removed on the host meanwhile";
    } else if (!put_change(&work->sides, change)) {
        cause = errno == ESTALE ? "something else is there on the host" : strerror(errno);
    }
    if (cause)
        error_add(a->error, false, "%.200s%s was not %s: %s", path, strlen(path) > 200 ? "..." : "",
                  change->after.mode ? "applied" : "deleted", cause);
    else
        a->applied++;
}

/* Takes from a directory of the layer what the host now has too, so that the session sees the
 * host's later changes to it. Each entry goes in one step. An opaque directory goes whole or not at
 * all, since what is missing from it counts as deleted. */
static bool prune(struct arena *arena, const struct work *work, const strings *needed,
                  const char *path)
{
    const char *trash = path_join(arena, work->layer->directory, "trash");
    strings deeper = {0};
    bool opaque = false;
    AUTO_CLOSE int fd = path_open(work->sides.upper, path, O_RDONLY | O_DIRECTORY, 0);
    AUTO_CLOSEDIR DIR *entries = fd < 0 ? NULL : io_open_directory(fd, ".");
    if (!entries || (*path && !platform_is_opaque(fd, &opaque)))
        return false;
    for (const struct dirent *entry; !opaque && (entry = io_next_entry(entries));) {
        const char *child = scan_join(arena, path, entry->d_name);
        struct node node;
        if (!scan_node(fd, entry->d_name, &node))
            return false;
        if (scan_sorted_have(needed, child)) {
            if (S_ISDIR(node.mode) && !scan_sorted_have(needed, text_format(arena, "%s/", child)))
                vec_push(arena, &deeper, child);
        } else if (!S_ISDIR(node.mode) ? unlinkat(fd, entry->d_name, 0) < 0
                                       : !path_remove_tree(AT_FDCWD, trash) ||
                                             renameat(fd, entry->d_name, AT_FDCWD, trash) < 0 ||
                                             !path_remove_tree(AT_FDCWD, trash)) {
            return false;
        }
    }
    io_close_directory(&entries);
    io_close(&fd);
    vec_each (child, &deeper)
        if (!prune(arena, work, needed, *child))
            return false;
    return true;
}

/* The paths of the changes and the directories above them; and, with a slash at the end, the
 * directories that could not be listed. */
static strings find_needed(struct arena *arena, const changeset *pending)
{
    strings needed = {0};
    const char *previous = "";
    vec_each (change, pending) {
        const char *path = change->path;
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
            if (strncmp(path, previous, (size_t)(slash - path) + 1) != 0)
                vec_push(arena, &needed, text_slice(arena, path, (size_t)(slash - path)));
        vec_push(arena, &needed, previous = path);
        if (change->problem)
            vec_push(arena, &needed, text_format(arena, "%s/", path));
    }
    strings_sort(&needed);
    return needed;
}

/* From here on the session starts from the host as it now is, but for what is still pending. */
static bool finish(struct applier *a, struct work *work)
{
    if (!platform_sync(work->sides.lower))
        return fail_errno(a->error, "cannot write %s to its disk", work->layer->tree);
    struct layer next = *work->layer;
    layer_start_anew(&next);
    changeset left = find_pending(a->arena, &work->sides);
    strings needed = find_needed(a->arena, &left);
    conflict_settle(a->arena, work->layer, &work->sides, &left);
    work->layer->since = next.since;
    return (scan_sorted_have(&needed, "/") || prune(a->arena, work, &needed, "") ||
            fail_errno(a->error, "cannot tidy %s", work->layer->directory)) &&
           layer_write(a->arena, work->layer, a->error);
}

/* What goes, goes first and from the bottom up, to make room for what takes its name. */
static bool apply_layer(struct applier *a, struct work *work)
{
    const changeset *pending = &work->pending;
    conflict_settle(a->arena, work->layer, &work->sides, pending);
    if (pending->count > 0 && !layer_write(a->arena, work->layer, a->error))
        return false;
    for (size_t i = pending->count; i-- > 0;)
        if (!pending->items[i].after.mode)
            apply_change(a, work, &pending->items[i]);
    vec_each (change, pending)
        if (change->after.mode)
            apply_change(a, work, change);
    return finish(a, work);
}

/* A path that the layers hold nothing for may have been applied by a run that was then killed, so
 * it is a slip only if the host has nothing there either. */
static bool is_known(struct arena *arena, const char *path, const struct work *work)
{
    const char *tree = work->layer->tree;
    if (!path_within(path, tree))
        return path_within(tree, path);
    const int sides[] = {work->sides.upper, work->sides.lower};
    for (size_t i = 0; i < COUNT(sides); i++) {
        struct node node;
        AUTO_CLOSE int parent = scan_open_parent(arena, sides[i], path_rest(path, tree));
        if (parent >= 0 && scan_node(parent, path_name(path_rest(path, tree)), &node) && node.links)
            return true;
    }
    return false;
}

static bool check_chosen(struct applier *a, const struct work *works, size_t count)
{
    const struct order *order = a->order;
    for (size_t i = 0; i < order->chosen.count; i++) {
        bool known = false;
        for (size_t j = 0; j < count; j++)
            known |= is_known(a->arena, order->chosen.items[i], &works[j]);
        if (!known)
            error_add(a->error, false,
                      "%s is in none of the session's overlays; give paths from the current "
                      "directory",
                      order->written->items[i]);
    }
    return a->error->count == 0;
}

/* Its descriptors go with the process. */
static bool apply_job(struct arena *arena, const void *context, struct buffer *result,
                      struct error *error)
{
    struct applier a = {.arena = arena, .order = context, .error = error};
    layer_list all;
    if (!layer_read_all(arena, a.order->store, &all, error))
        return false;
    struct work *works = arena_alloc(arena, all.count + 1, sizeof *works);
    for (size_t i = 0; i < all.count; i++) {
        works[i].layer = &all.items[i];
        if (!layer_open(arena, works[i].layer, &works[i].sides, error))
            return false;
        works[i].pending = find_pending(arena, &works[i].sides);
    }
    if (!check_chosen(&a, works, all.count))
        return false;
    umask(0);
    for (size_t i = 0; i < all.count; i++)
        apply_layer(&a, &works[i]);
    if (a.conflicts)
        error_add(error, false, "the session's diff shows both sides; --force takes the session's");
    buffer_add(arena, result, &a.applied, sizeof a.applied);
    return error->count == 0;
}

/* Links are followed on the way to a tree, and not in it: there they are what is applied. */
static const char *locate(struct arena *arena, const layer_list *all, const char *path)
{
    const char *place = "/";
    strings steps = text_split(arena, path, "/");
    vec_each (step, &steps) {
        bool inside = false;
        vec_each (layer, all)
            inside |= path_within(place, layer->tree);
        if (text_equal(*step, ".."))
            place = path_parent(arena, place);
        else if (inside)
            place = path_join(arena, place, *step);
        else
            place = path_resolve(arena, "/", path_join(arena, place, *step)).path;
    }
    return place;
}

bool store_apply(const char *store, const struct apply_request *request, size_t *applied,
                 struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct order order = {.store = store, .force = request->force, .written = &request->paths};
    struct buffer result;
    layer_list all;
    *applied = 0;
    if (!layer_read_all(&arena, store, &all, error))
        return false;
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    vec_each (path, &request->paths) {
        if (!**path)
            return fail(error, "a path is empty; is a variable unset?");
        if (!cwd && **path != '/')
            return fail(error, "the current directory is gone; give %s from /", *path);
        vec_push(&arena, &order.chosen,
                 locate(&arena, &all, path_join(&arena, cwd ? cwd : "/", *path)));
    }
    bool whole = owner_run(&arena, apply_job, &order, &result, error);
    if (result.length == sizeof *applied)
        memcpy(applied, result.data, sizeof *applied);
    return whole;
}
