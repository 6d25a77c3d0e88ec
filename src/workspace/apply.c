/* Makes a store's changes on the host; see store_apply in store.h. Runs unconfined, in the child of
 * owner_run.
 *
 * It needs no journal. A change is a difference between the layer and the host, so one that has
 * been made is no longer found, and the layer gives up nothing until the host has it on disk. */
#include "workspace/store.h"

#include "util/io.h"
#include "workspace/choice.h"
#include "workspace/conflict.h"
#include "workspace/guard.h"
#include "workspace/owner.h"
#include "workspace/platform.h"
#include "workspace/put.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    NAMED_REFUSALS = 10
};

struct order {
    layer_list layers;
    struct choice choice;
    bool force;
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
    size_t refused;
    bool conflicts;
    bool guarded;
};

static void apply_change(struct applier *a, const struct work *work, const struct change *change)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_join(&arena, work->layer->tree, change->path);
    const char *cause = NULL;
    if (!choice_takes(&a->order->choice, work->layer, change))
        return;
    if (guard_forbids(work->layer, change)) {
        a->guarded = true;
        cause = "it is hidden or protected";
    } else if (change->problem) {
        cause = strerror(change->problem);
    } else if (!a->order->force && conflict_found(work->layer, change)) {
        a->conflicts = true;
        cause = change->before.mode ? "it, or a directory above, changed on the host meanwhile"
                                    : "it seems to have been removed on the host meanwhile";
    } else if (!put_change(&work->sides, change)) {
        cause = errno == ESTALE ? "something else is there on the host" : strerror(errno);
    }
    if (!cause)
        a->applied++;
    else if (a->refused++ < NAMED_REFUSALS)
        error_add(a->error, false, "%.200s%s was not %s: %s", path, strlen(path) > 200 ? "..." : "",
                  change->after.mode ? "applied" : "deleted", cause);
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
    changeset left = layer_pending(a->arena, &work->sides);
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

static void advise(const struct applier *a)
{
    if (a->refused > NAMED_REFUSALS)
        error_add(a->error, false, "%zu more changes stay in the session; its diff shows them",
                  a->refused - NAMED_REFUSALS);
    if (a->guarded)
        error_add(
            a->error, false,
            "to keep a hidden or protected file, copy it from the diff; then close with --discard");
    if (a->conflicts)
        error_add(a->error, false,
                  "the session's diff shows both sides; --force takes the session's");
}

static bool apply_job(struct arena *arena, const void *context, struct buffer *result,
                      struct error *error)
{
    struct applier a = {.arena = arena, .order = context, .error = error};
    umask(0);
    vec_each (layer, &a.order->layers) {
        struct work work = {.layer = layer};
        if (layer_open(arena, layer, &work.sides, error)) {
            work.pending = layer_pending(arena, &work.sides);
            apply_layer(&a, &work);
        }
        layer_close(&work.sides);
    }
    advise(&a);
    buffer_add(arena, result, &a.applied, sizeof a.applied);
    return error->count == 0;
}

bool store_check_request(const char *store, const struct apply_request *request,
                         struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct order order;
    return choice_read(&arena, store, &request->paths, &order.layers, &order.choice, error);
}

bool store_apply(const char *store, const struct apply_request *request, size_t *applied,
                 struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct order order = {.force = request->force};
    struct buffer result;
    *applied = 0;
    if (!choice_read(&arena, store, &request->paths, &order.layers, &order.choice, error))
        return false;
    bool whole = owner_run(&arena, apply_job, &order, &result, error);
    if (result.length == sizeof *applied)
        memcpy(applied, result.data, sizeof *applied);
    return whole;
}
