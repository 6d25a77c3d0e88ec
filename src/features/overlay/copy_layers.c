/* Copies a session's state directory; see overlay_state_copy in checkpoints.h. Runs in the child of
 * owner_run. */
#include "base/path_directories.h"
#include "features/overlay/apply.h"
#include "features/overlay/checkpoints_internal.h"

enum {
    MAX_ATTEMPTS = 3
};

bool layer_advance_baseline(struct arena *arena, struct layer *layer, const struct scan *dirs,
                            struct error *error)
{
    struct layer next = *layer;
    if (!directories_read(arena, layer, error) || !layer_reset_baseline(arena, &next, error))
        return false;
    changeset all = scan_tree(arena, dirs);
    conflict_classify(arena, layer, dirs, &all);
    layer->since = next.since;
    layer->directories = next.directories;
    return true;
}

/* The record and the other files beside `upper` are only ever replaced, so they can be shared.
 * ENOENT means that a running command is replacing `copied`, which a layer can do without. */
static bool link_records(const char *from, const char *to)
{
    AUTO_CLOSEDIR DIR *entries = io_open_directory(AT_FDCWD, from);
    AUTO_CLOSE int target = open(to, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!entries || target < 0)
        return false;
    for (const struct dirent *entry; (entry = io_next_entry(entries));) {
        struct node node;
        if (!node_stat(dirfd(entries), entry->d_name, &node) ||
            (S_ISREG(node.mode) &&
             linkat(dirfd(entries), entry->d_name, target, entry->d_name, 0) < 0 &&
             errno != ENOENT))
            return false;
    }
    return errno == 0;
}

static int open_upper(struct arena *arena, const char *state_dir, const char *name)
{
    return path_open(AT_FDCWD, text_format(arena, "%s/%s/" LAYER_UPPER, state_dir, name),
                     O_RDONLY | O_DIRECTORY, 0);
}

/* Starts again if a directory changed meanwhile. Adds to `changed` a path that still did. */
static bool copy_upper(struct arena *arena, const struct state_copy *request,
                       const struct layer *layer, struct buffer *changed, struct error *error)
{
    const char *name = path_name(layer->directory);
    const char *target = text_format(arena, "%s/%s/" LAYER_UPPER, request->to, name);
    AUTO_CLOSE int from = open_upper(arena, request->from, name);
    if (from < 0)
        return fail_errno(error, "cannot open the changes to %s", layer->tree);
    AUTO_CLOSE int earlier =
        request->share_with ? open_upper(arena, request->share_with, name) : -1;
    for (int attempt = 1;; attempt++) {
        AUTO_ARENA struct arena own = {0};
        AUTO_CLOSE int to = path_remove_tree(AT_FDCWD, target) && mkdir(target, S_IRWXU) == 0
                                ? open_upper(arena, request->to, name)
                                : -1;
        struct upper_copy copy = {from, to, earlier, .path = ""};
        if (to < 0 || !upper_copy_run(&own, &copy))
            return fail_errno(error, "cannot copy the session's %.200s to %s",
                              path_join(&own, layer->tree, copy.path), request->to);
        if (copy.directory_changed && attempt < MAX_ATTEMPTS)
            continue;
        if (copy.changed && changed->length == 0)
            buffer_format(arena, changed, "%s", path_join(&own, layer->tree, copy.changed));
        return true;
    }
}

/* The session will see the host as it is now. With the checkpoint's baseline, an edit to a file
 * that was applied since would count as a conflict. */
static bool update_baseline(struct arena *arena, const char *current, struct layer *copy,
                            struct error *error)
{
    struct layer now;
    struct error ignored = {0}; /* a damaged record is one reason to restore a checkpoint */
    if (layer_read(arena, path_join(arena, current, path_name(copy->directory)), &now, &ignored) &&
        now.since == copy->since)
        return true;
    nanos earlier = copy->since;
    AUTO_CLOSE_LAYER struct scan dirs;
    return layer_open(arena, copy, &dirs, error) &&
           layer_advance_baseline(arena, copy, &dirs, error) && directories_write(copy, error) &&
           baseline_write(copy, earlier, error);
}

static bool copy_layer(struct arena *arena, const struct state_copy *request,
                       const struct layer *layer, struct buffer *changed, struct error *error)
{
    struct layer copy = *layer;
    copy.directory = path_join(arena, request->to, path_name(layer->directory));
    /* Each apply removes the staging directories of its name, so two sessions cannot share one. */
    if (request->for_new_session)
        copy.staging_name = layer_new_staging_name(arena);
    if (mkdir(copy.directory, S_IRWXU) < 0 || !link_records(layer->directory, copy.directory))
        return fail_errno(error, "cannot make %s", copy.directory);
    return copy_upper(arena, request, layer, changed, error) &&
           (!request->current || update_baseline(arena, request->current, &copy, error)) &&
           layer_write(arena, &copy, error);
}

static bool copy_job(struct arena *arena, const void *context, struct buffer *result,
                     struct error *error)
{
    const struct state_copy *request = context;
    layer_list all;
    struct selection everything;
    if (!path_selection_read(arena, request->from, &(strings){0}, &all, &everything, error))
        return false;
    if (mkdir(request->to, S_IRWXU) < 0)
        return fail_errno(error, "cannot make %s", request->to);
    vec_each (layer, &all)
        if (!copy_layer(arena, request, layer, result, error))
            return false;
    return true;
}

bool overlay_state_copy(struct arena *arena, const struct state_copy *request, const char **changed,
                        struct error *error)
{
    struct buffer result;
    bool copied = owner_run(arena, copy_job, request, &result, error);
    *changed = result.length > 0 ? text_slice(arena, result.data, result.length) : NULL;
    return copied;
}

bool overlay_state_exchange(const char *one, const char *other, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int from = open(path_parent(&arena, one), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int to = open(path_parent(&arena, other), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (from >= 0 && to >= 0 && platform_rename(from, to, path_name(one), true)) ||
           fail_errno(error, "cannot replace %s", other);
}
