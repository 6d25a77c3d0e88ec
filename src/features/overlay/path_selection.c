/* Resolves the paths given to `session diff`, `apply` or `revert`. Runs unconfined. */
#include "features/overlay/internal.h"

/* Follows links on the way to an overlay's tree but not inside it, where a link may be the
 * change. */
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

/* EACCES counts as existing: the command may have made a directory unsearchable. */
static bool may_exist(struct arena *arena, const char *top, const char *path)
{
    struct node node;
    AUTO_CLOSE int fd = path_open(AT_FDCWD, top, O_RDONLY | O_DIRECTORY, 0);
    AUTO_CLOSE int parent = fd < 0 ? -1 : path_open_parent(arena, fd, path);
    return parent >= 0 && node_stat(parent, path_name(path), &node) ? node.links > 0
                                                                    : errno == EACCES;
}

/* Why a path is invalid, or NULL. A path that only the host has is valid, because an apply that was
 * then killed may have made it. */
static const char *find_problem(struct arena *arena, const layer_list *all, const char *path)
{
    const char *cause =
        "is in none of the session's overlays; give paths from the current directory";
    vec_each (layer, all) {
        if (path_within(layer->tree, path))
            return NULL;
        if (!path_within(path, layer->tree))
            continue;
        const char *rest = path_rest(path, layer->tree);
        if (may_exist(arena, layer_upper_path(arena, layer), rest) ||
            may_exist(arena, layer->tree, rest))
            return NULL;
        cause = "exists neither in the session nor on the host";
    }
    return cause;
}

struct selection path_selection_of(struct arena *arena, strings paths)
{
    struct selection selection = {.paths = paths};
    vec_each (path, &paths)
        for (const char *above = *path; above[1];)
            vec_push(arena, &selection.ancestors, above = path_parent(arena, above));
    strings_sort(&selection.paths);
    strings_sort(&selection.ancestors);
    return selection;
}

bool path_selection_read(struct arena *arena, const char *state_dir, const strings *written,
                         layer_list *all, struct selection *selection, struct error *error)
{
    return path_selection_read_since(arena, state_dir, NULL, written, all, selection, error);
}

bool path_selection_read_since(struct arena *arena, const char *state_dir, const char *checkpoint,
                               const strings *written, layer_list *all, struct selection *selection,
                               struct error *error)
{
    layer_list earlier = {0};
    strings paths = {0};
    size_t errors = error->count;
    *selection = (struct selection){0};
    if (!layer_read_all(arena, state_dir, all, error) ||
        (checkpoint && !layer_read_all(arena, checkpoint, &earlier, error)))
        return false;
    if (all->count == 0)
        return fail(error, "the session has no overlay, so it keeps no changes; one that is opened "
                           "with --overlay DIR does");
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    vec_each (word, written) {
        if (!**word)
            return fail(error, "a path is empty; is a variable unset?");
        if (!cwd && **word != '/')
            return fail(error, "the current directory is gone; give %s from /", *word);
        const char *path = locate(arena, all, path_join(arena, cwd ? cwd : "/", *word));
        const char *cause = find_problem(arena, all, path);
        if (cause && find_problem(arena, &earlier, path))
            error_add(error, false, "%s %s", *word, cause);
        vec_push(arena, &paths, path);
    }
    *selection = path_selection_of(arena, paths);
    return error->count == errors;
}

bool path_selection_includes(const struct selection *selection, const struct layer *layer,
                             const struct change *change)
{
    if (selection->paths.count == 0)
        return true;
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_join(&arena, layer->tree, change->path);
    bool on_the_way = !change->before.mode ? S_ISDIR(change->after.mode)
                                           : !change->after.mode && !S_ISDIR(change->before.mode);
    if (on_the_way && strings_sorted_have(&selection->ancestors, path))
        return true;
    while (path[1] && !strings_sorted_have(&selection->paths, path))
        path = path_parent(&arena, path);
    return strings_sorted_have(&selection->paths, path);
}
