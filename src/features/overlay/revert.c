/* Drops changes from a session's layers; see overlay_state_revert in checkpoints.h. Runs in the
 * child of owner_run, follows no link in a layer or in the host's tree, and never changes the host.
 *
 * Whatever needs disk space is done first, in ways that the session cannot see. Each path then
 * changes in one system call. Half of a revert could keep the deletion of a moved file without its
 * new name, so the paths are first written to a journal, from which a killed revert is finished. */
#include "base/path_directories.h"
#include "features/overlay/baseline.h"
#include "features/overlay/checkpoints_internal.h"

#define SCRATCH "reverting"              /* in the layer's directory */
#define JOURNAL LAYER_TEMPORARY "revert" /* in the state directory; each path is ended by a NUL */

struct revert_request {
    const char *journal;
    layer_list layers;
    struct selection selection;
    bool check_only;
};

/* An entry of the upper directory that is to go. */
struct removal {
    const char *path;
    bool has_replacement; /* a directory, in scratch_path */
};

struct reverter {
    const struct revert_request *request;
    struct arena *arena;
    struct error *error;
    struct layer *layer;
    struct scan dirs;
    strings host_dirs; /* sorted; those above a selected path that the host has */
    VEC(struct removal) removals;
    bool resets_top; /* the mode of the tree's top */
};

static bool failed(const struct reverter *r, const char *path)
{
    return fail_errno(r->error, "cannot revert %s", path_join(r->arena, r->layer->tree, path));
}

static bool is_selected(const struct reverter *r, const char *path)
{
    /* With neither side, a change is included only if it is at or beneath a selected path. */
    return path_selection_includes(&r->request->selection, r->layer,
                                   &(struct change){.path = path});
}

static void find_host_dirs(struct reverter *r)
{
    vec_each (selected, &r->request->selection.paths) {
        if (!path_within(*selected, r->layer->tree))
            continue;
        const char *path = path_rest(*selected, r->layer->tree);
        struct node node;
        AUTO_CLOSE int parent = path_open_parent(r->arena, r->dirs.lower, path);
        if (parent < 0 || !node_stat(parent, path_name(path), &node) || !node.mode)
            continue;
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
            vec_push(r->arena, &r->host_dirs, text_slice(r->arena, path, (size_t)(slash - path)));
    }
    strings_sort(&r->host_dirs);
}

static bool list_names(const struct reverter *r, int top, const char *path, strings *names)
{
    AUTO_CLOSEDIR DIR *entries = open_entries(top, path);
    return entries && add_entry_names(r->arena, entries, names);
}

/* An opaque directory hides all of the host's entries. This hides each one separately instead. */
static bool make_transparent(const struct reverter *r, int upper, const char *path)
{
    strings names = {0};
    if (!list_names(r, r->dirs.lower, path, &names))
        return false;
    vec_each (name, &names) {
        if (platform_make_whiteout(upper, *name))
            continue;
        struct node node;
        if (errno != EEXIST || !node_stat(upper, *name, &node))
            return false;
        if (!S_ISDIR(node.mode))
            continue;
        AUTO_CLOSE int inner = path_open(upper, *name, O_RDONLY | O_DIRECTORY, 0);
        if (inner < 0 || !platform_set_opaque(inner, true))
            return false;
    }
    return platform_set_opaque(upper, false);
}

/* Makes the replacement for a deleted directory, which shows only the selected paths in it. */
static bool make_replacement(const struct reverter *r, int parent, const char *path)
{
    strings names = {0};
    struct node host;
    AUTO_CLOSE int lower = path_open(r->dirs.lower, path, O_RDONLY | O_DIRECTORY, 0);
    if (lower < 0 || !node_stat(lower, "", &host) || !list_names(r, lower, "", &names) ||
        mkdirat(parent, path_name(path), S_IRWXU) < 0)
        return false;
    AUTO_CLOSE int made = path_open(parent, path_name(path), O_RDONLY | O_DIRECTORY, 0);
    if (made < 0)
        return false;
    vec_each (name, &names) {
        const char *child = path_join_relative(r->arena, path, *name);
        if (!is_selected(r, child) &&
            !(strings_sorted_have(&r->host_dirs, child) ? make_replacement(r, made, child)
                                                        : platform_make_whiteout(made, *name)))
            return false;
    }
    return node_give_to_owner(made, &host) && fchmod(made, host.mode & 07777) == 0;
}

static const char *scratch_path(const struct reverter *r, size_t removal)
{
    return text_format(r->arena, "%s/" SCRATCH "/%zu", r->layer->directory, removal);
}

static bool plan_replacement(struct reverter *r, const char *path)
{
    const char *scratch = scratch_path(r, r->removals.count);
    vec_push(r->arena, &r->removals, (struct removal){path, true});
    if (r->request->check_only)
        return true;
    AUTO_CLOSE int parent = path_make_directories(scratch, S_IRWXU)
                                ? open(scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                                : -1;
    return (parent >= 0 && make_replacement(r, parent, path)) || failed(r, path);
}

/* Plans the removals in one directory of the layer, and queues those to look into. */
static bool plan_directory(struct reverter *r, const char *path, strings *queue)
{
    bool opaque = false;
    strings names = {0};
    AUTO_CLOSE int upper = path_open(r->dirs.upper, path, O_RDONLY | O_DIRECTORY, 0);
    if (upper < 0 ||
        (strings_sorted_have(&r->host_dirs, path) && !platform_is_opaque(upper, &opaque)) ||
        (opaque && !r->request->check_only && !make_transparent(r, upper, path)) ||
        !list_names(r, upper, "", &names))
        return failed(r, path);
    if (opaque && r->request->check_only)
        vec_push(r->arena, &r->removals, (struct removal){.path = path});
    vec_each (name, &names) {
        const char *child = path_join_relative(r->arena, path, *name);
        const char *whole = path_join(r->arena, r->layer->tree, child);
        struct node node;
        if (is_selected(r, child)) {
            vec_push(r->arena, &r->removals, (struct removal){.path = child});
            continue;
        }
        if (!strings_sorted_have(&r->request->selection.ancestors, whole))
            continue;
        if (!node_stat(upper, *name, &node))
            return failed(r, child);
        if (S_ISDIR(node.mode))
            vec_push(r->arena, queue, child);
        else if (!strings_sorted_have(&r->host_dirs, child))
            continue;
        else if (node.mode)
            return fail(r->error, "%s is not a directory in the session; revert it as a whole",
                        whole);
        else if (!plan_replacement(r, child))
            return false;
    }
    return true;
}

static const char *trash_path(const struct reverter *r)
{
    return path_join(r->arena, r->layer->directory, LAYER_TRASH);
}

static bool clear_scratch(const struct reverter *r)
{
    return path_remove_tree(AT_FDCWD, path_join(r->arena, r->layer->directory, SCRATCH)) &&
           path_remove_tree(AT_FDCWD, trash_path(r));
}

static bool plan_layer(struct reverter *r)
{
    struct node top;
    struct node host;
    strings queue = {0};
    if (!layer_open(r->arena, r->layer, &r->dirs, r->error))
        return false;
    if (!node_stat(r->dirs.upper, "", &top) || !node_stat(r->dirs.lower, "", &host) ||
        (!r->request->check_only && !clear_scratch(r)))
        return failed(r, "");
    r->resets_top = is_selected(r, "") && top.mode != host.mode;
    find_host_dirs(r);
    vec_push(r->arena, &queue, "");
    for (size_t i = 0; i < queue.count; i++)
        if (!plan_directory(r, queue.items[i], &queue))
            return false;
    return true;
}

/* A directory is first renamed out of the layer, so that the session never sees half of it. */
static bool remove_entry(const struct reverter *r, size_t index)
{
    const struct removal *removal = &r->removals.items[index];
    const char *name = path_name(removal->path);
    struct node node;
    AUTO_CLOSE int parent = path_open_parent(r->arena, r->dirs.upper, removal->path);
    if (parent < 0 || !node_stat(parent, name, &node))
        return false;
    if (removal->has_replacement) {
        AUTO_CLOSE int made = open(scratch_path(r, index), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        return made >= 0 && platform_rename(made, parent, name, true);
    }
    if (!S_ISDIR(node.mode))
        return unlinkat(parent, name, 0) == 0;
    const char *trash = trash_path(r);
    return renameat(parent, name, AT_FDCWD, trash) == 0 && path_remove_tree(AT_FDCWD, trash);
}

/* The session now sees the host's present version of these paths. On a full disk the old record
 * stays, which can only add conflicts. */
static bool forget_conflicts(const struct reverter *r, nanos earlier)
{
    struct error cause = {0};
    strings kept = {0};
    vec_each (path, &r->layer->lists[LAYER_CONFLICTS])
        if (!is_selected(r, *path))
            vec_push(r->arena, &kept, *path);
    r->layer->lists[LAYER_CONFLICTS] = kept;
    return (layer_write(r->arena, r->layer, &cause) && directories_write(r->layer, &cause) &&
            baseline_write(r->layer, earlier, &cause)) ||
           is_disk_full(errno) || fail_with(r->error, NULL, &cause);
}

/* Conflicts are noted first, while both names of a moved file are still in the layer. */
static bool commit_layer(const struct reverter *r, int64_t *reverted)
{
    struct node host;
    nanos earlier = r->layer->since;
    size_t before = layer_pending(r->arena, &r->dirs).count;
    if (!layer_advance_baseline(r->arena, r->layer, &r->dirs, r->error))
        return false;
    for (size_t i = 0; i < r->removals.count; i++)
        if (!remove_entry(r, i))
            return failed(r, r->removals.items[i].path);
    if (r->resets_top &&
        (!node_stat(r->dirs.lower, "", &host) || fchmod(r->dirs.upper, host.mode & 07777) < 0))
        return failed(r, "");
    *reverted += larger((int64_t)before - (int64_t)layer_pending(r->arena, &r->dirs).count, 0);
    return forget_conflicts(r, earlier);
}

/* A full disk must not stop a revert, which is a way to make room. */
static bool write_journal(struct arena *arena, const struct revert_request *request,
                          struct error *error)
{
    struct buffer text = {0};
    vec_each (path, &request->selection.paths)
        add_with_nul(arena, &text, *path);
    return io_replace_file(request->journal, text.data, text.length, S_IRUSR | S_IWUSR) ||
           is_disk_full(errno) || fail_errno(error, "cannot write %s", request->journal);
}

/* An empty selection would include everything, so an empty journal counts as damaged. */
static bool read_journal(struct arena *arena, struct revert_request *request, struct error *error)
{
    struct buffer text = {0};
    if (!io_read_file(arena, AT_FDCWD, request->journal, SIZE_MAX, &text))
        return fail_errno(error, "cannot read %s", request->journal);
    strings paths = split_at_nuls(arena, &text);
    bool valid = paths.count > 0 && !text.data[text.length - 1];
    vec_each (path, &paths)
        valid = valid && **path == '/';
    if (!valid)
        return fail(error, "%s is damaged", request->journal);
    request->selection = path_selection_of(arena, paths);
    return true;
}

static bool remove_journal(const char *journal, struct error *error)
{
    return unlink(journal) == 0 || errno == ENOENT ||
           fail_errno(error, "cannot remove %s", journal);
}

/* The result is the number of changes dropped, or when checking, of the layers that need work. The
 * child's exit closes the layers. */
static bool revert_job(struct arena *arena, const void *context, struct buffer *result,
                       struct error *error)
{
    const struct revert_request *request = context;
    VEC(struct reverter) all = {0};
    int64_t count = 0;
    bool going = true;
    vec_each (layer, &request->layers)
        vec_push(arena, &all, (struct reverter){request, arena, error, .layer = layer});
    vec_each (r, &all)
        going = going && plan_layer(r);
    going = going && (request->check_only || write_journal(arena, request, error));
    vec_each (r, &all) {
        bool needed = going && (r->removals.count > 0 || r->resets_top);
        if (request->check_only) {
            count += needed;
            continue;
        }
        if (needed)
            going = commit_layer(r, &count);
        if (!clear_scratch(r))
            going = failed(r, "");
    }
    buffer_add(arena, result, &count, sizeof count);
    return (request->check_only || remove_journal(request->journal, error)) && going;
}

static bool run_revert(const char *state_dir, const strings *paths, bool check_only, int64_t *count,
                       struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct revert_request request = {path_join(&arena, state_dir, JOURNAL),
                                     .check_only = check_only};
    return path_selection_read(&arena, state_dir, paths, &request.layers, &request.selection,
                               error) &&
           owner_count(revert_job, &request, count, error);
}

bool overlay_state_check_revert(const char *state_dir, const strings *paths, bool *needed,
                                struct error *error)
{
    int64_t count = 0;
    bool valid = run_revert(state_dir, paths, true, &count, error);
    *needed = count > 0;
    return valid;
}

bool overlay_state_revert(const char *state_dir, const strings *paths, size_t *reverted,
                          struct error *error)
{
    int64_t count = 0;
    bool whole = run_revert(state_dir, paths, false, &count, error);
    *reverted = (size_t)count;
    return whole;
}

bool overlay_state_has_killed_revert(const char *state_dir)
{
    AUTO_ARENA struct arena arena = {0};
    return access(path_join(&arena, state_dir, JOURNAL), F_OK) == 0;
}

/* The paths are not checked again, since those that the revert has dropped may exist nowhere. */
bool overlay_state_finish_revert(const char *state_dir, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct revert_request request = {.journal = path_join(&arena, state_dir, JOURNAL)};
    int64_t count = 0;
    if (!read_journal(&arena, &request, error) ||
        !layer_read_all(&arena, state_dir, &request.layers, error)) {
        remove_journal(request.journal, error);
        return false;
    }
    return owner_count(revert_job, &request, &count, error);
}
