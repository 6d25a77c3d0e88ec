/* Prints a session's changes as a patch, as counts of lines, or as JSON; see overlay_state_diff in
 * review.h. The files are read in the child of owner_run, following no link, since a running
 * command could replace one with a link to a hidden file. */
#include "features/overlay/diff.h"

#include "backend/backend.h"
#include "features/overlay/checkpoints_internal.h"
#include "features/overlay/review.h"

enum {
    FLUSH_BYTES = 64 << 10
};

struct layer_diff {
    const struct layer *layer;
    const struct selection *selection;
    const char *prefix; /* of each name */
    const char *since;  /* as in the request */
    bool sha256;
    bool folds_ignored; /* see fold_ignored */
    changeset list;
};

struct printer {
    const struct diff_request *request;
    const char *directory; /* where the names start */
    VEC(struct layer_diff) layers;
    int out;
    struct arena *arena;
    struct buffer text; /* not written yet */
    json_t *changes;
    size_t files;
    size_t changed[2]; /* the sums of the patches' */
};

/* Only the child's exit closes the checkpoint's directory. */
static bool open_sides(struct arena *arena, const struct layer_diff *r, struct scan *tree,
                       struct error *error)
{
    if (!layer_open(arena, r->layer, tree, error))
        return false;
    if (!r->since)
        return true;
    const char *path =
        text_format(arena, "%s/%s/" LAYER_UPPER, r->since, path_name(r->layer->directory));
    tree->checkpoint = path_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
    return tree->checkpoint >= 0 ||
           fail_errno(error, "cannot open the checkpoint's changes to %s", r->layer->tree);
}

static bool list_job(struct arena *arena, const void *context, struct buffer *result,
                     struct error *error)
{
    const struct layer_diff *r = context;
    AUTO_CLOSE_LAYER struct scan tree;
    if (!open_sides(arena, r, &tree, error))
        return false;
    changeset list =
        r->since ? changes_since_checkpoint(arena, &tree) : layer_pending(arena, &tree);
    size_t kept = 0;
    vec_each (change, &list)
        if (path_selection_includes(r->selection, r->layer, change))
            list.items[kept++] = *change;
    list.count = kept;
    scan_pack(arena, &list, result);
    return true;
}

/* Returns a comment for a change that a diff cannot express, "" to print nothing, or NULL for an
 * ordinary change. A directory that is made or removed with entries needs no comment, unless it is
 * world-writable. */
static const char *note_for(struct arena *arena, const struct layer_diff *r,
                            const struct change *change)
{
    mode_t before = change->before.mode;
    mode_t after = change->after.mode;
    const struct change *next = change + 1;
    if (change->list_errno)
        return text_format(arena, "cannot be listed (%s)", strerror(change->list_errno));
    if (!S_ISDIR(before | after))
        return (before || change->after_on_host) && protected_paths_forbids(r->layer, change)
                   ? "changed, but hidden or protected"
               : S_ISREG(before | after) || S_ISLNK(before | after) ? NULL
                                                                    : "deleted special file";
    if (before && after)
        return text_format(arena, "directory changed mode from %o to %o", before & NODE_PERMISSIONS,
                           after & NODE_PERMISSIONS);
    if (after & S_IWOTH)
        return "new directory that anyone may write in";
    if (next < r->list.items + r->list.count && path_within(next->path, change->path) &&
        !text_equal(next->path, change->path))
        return "";
    return after ? "new empty directory" : "deleted empty directory";
}

/* A change of mode alone reads as two empty sides. */
static bool read_sides(struct arena *arena, const struct scan *tree, const struct change *change,
                       struct file_content sides[2])
{
    bool mode_only = change->before.mode && change->after.mode && !change->rewritten;
    const struct node none = {0};
    return patch_read_side(arena, change_old_top(tree, change), change->path,
                           mode_only ? &none : &change->before, &sides[0]) &&
           patch_read_side(arena, change_new_top(tree, change), change->path,
                           mode_only ? &none : &change->after, &sides[1]);
}

static void add_json(struct printer *p, struct arena *arena, const struct file_patch *patch,
                     const char *note)
{
    json_t *entry = change_json(arena, patch->name, patch->change);
    json_object_update_new(
        entry, json_pack("{s:b, s:I, s:I, s:s*}", "binary", !note && patch_is_binary(patch),
                         "insertions", (json_int_t)patch->changed[1], "deletions",
                         (json_int_t)patch->changed[0], "note", note && *note ? note : NULL));
    if (!p->request->stat && !note)
        json_object_set_new(entry, "patch", json_text(patch->text.data));
    json_array_append_new(p->changes, entry);
}

static void add_stat(struct printer *p, struct arena *arena, const struct file_patch *patch)
{
    const char *name = patch_name(arena, "", patch->name);
    if (patch_is_binary(patch))
        buffer_format(p->arena, &p->text, " %s | Bin %lld -> %lld bytes\n", name,
                      (long long)patch->change->before.size, (long long)patch->change->after.size);
    else
        buffer_format(p->arena, &p->text, " %s | +%zu -%zu\n", name, patch->changed[1],
                      patch->changed[0]);
}

/* A `note` is printed instead of the change. */
static void add_change(struct printer *p, const struct layer_diff *r, const struct scan *tree,
                       const struct change *change, const char *note)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = path_join_relative(&arena, r->prefix, change->path);
    struct file_patch patch = {.name = name, .change = change, .sha256 = r->sha256};
    if (!note)
        note = note_for(&arena, r, change);
    if (!note && !read_sides(&arena, tree, change, patch.sides))
        note = text_format(&arena, "changed, but cannot be read (%s)", strerror(errno));
    /* JSON holds only UTF-8, so there any other text becomes a binary patch, which loses nothing.
     */
    for (int side = 0; p->request->json && !p->request->stat && side < 2; side++)
        patch.sides[side].is_text =
            patch.sides[side].is_text && buffer_is_utf8(&patch.sides[side].bytes);
    if (!note && !(p->request->stat && patch_is_binary(&patch)))
        patch_make(&arena, &patch);
    p->files += !note;
    p->changed[0] += patch.changed[0];
    p->changed[1] += patch.changed[1];
    if (p->request->json)
        add_json(p, &arena, &patch, note);
    else if (note && *note)
        buffer_format(p->arena, &p->text, "# %s: %s\n", patch_name(&arena, "", *name ? name : "."),
                      note);
    else if (!note && p->request->stat)
        add_stat(p, &arena, &patch);
    else if (!note)
        buffer_add(p->arena, &p->text, patch.text.data, patch.text.length);
}

/* Prints one comment for the changes in a new directory that ignores itself, starting at `first`,
 * and returns their number. A command wrote that rule, so it must not hide the directory. */
static size_t fold_ignored(struct printer *p, const struct layer_diff *r, const struct scan *tree,
                           const struct change *first)
{
    AUTO_ARENA struct arena arena = {0};
    const char *checked = first > r->list.items ? first[-1].path : "";
    const char *directory = gitignore_find_self_ignoring(&arena, tree, first, checked);
    const struct change *end = first;
    size_t files = 0;
    if (!directory)
        return 0;
    for (; end < r->list.items + r->list.count && path_within(end->path, directory); end++)
        files += !S_ISDIR(end->before.mode | end->after.mode);
    struct change whole = {.path = directory, .before.mode = S_IFDIR, .after.mode = S_IFDIR};
    add_change(p, r, tree, text_equal(first->path, directory) ? first : &whole,
               text_format(&arena,
                           "new directory that its own .gitignore ignores; %zu file%s left out",
                           files, files == 1 ? "" : "s"));
    return (size_t)(end - first);
}

static void add_totals(struct printer *p)
{
    if (p->request->json) {
        json_auto_t *object = changes_json(p->directory, json_incref(p->changes));
        json_object_set_new(object, "insertions", json_integer((json_int_t)p->changed[1]));
        json_object_set_new(object, "deletions", json_integer((json_int_t)p->changed[0]));
        buffer_format(p->arena, &p->text, "%s", json_line(p->arena, object));
    } else if (p->request->stat && p->files > 0) {
        buffer_format(p->arena, &p->text,
                      " %zu file%s changed, %zu insertion%s(+), %zu deletion%s(-)\n", p->files,
                      p->files == 1 ? "" : "s", p->changed[1], p->changed[1] == 1 ? "" : "s",
                      p->changed[0], p->changed[0] == 1 ? "" : "s");
    }
}

/* EPIPE is no failure, so that the diff can be piped to head(1). */
static bool stop_writing(struct error *error)
{
    return errno == EPIPE || fail_errno(error, "cannot write the diff");
}

static bool print_job(struct arena *arena, const void *context, struct buffer *result,
                      struct error *error)
{
    (void)result;
    json_auto_t *changes = json_array();
    struct printer p = *(const struct printer *)context;
    p.arena = arena;
    p.changes = changes;
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return stop_writing(error);
    vec_each (r, &p.layers) {
        AUTO_CLOSE_LAYER struct scan tree;
        if (!open_sides(arena, r, &tree, error))
            return false;
        for (size_t i = 0; i < r->list.count;) {
            const struct change *change = &r->list.items[i];
            size_t folded = r->folds_ignored ? fold_ignored(&p, r, &tree, change) : 0;
            if (folded == 0)
                add_change(&p, r, &tree, change, NULL);
            i += folded > 0 ? folded : 1;
            if (p.text.length < FLUSH_BYTES)
                continue;
            if (!patch_write(p.out, &p.text))
                return stop_writing(error);
            p.text.length = 0;
        }
    }
    add_totals(&p);
    return patch_write(p.out, &p.text) || stop_writing(error);
}

static bool list_changes(struct arena *arena, const struct diff_request *request,
                         struct layer_diff *r, struct error *error)
{
    struct buffer packed;
    struct git_repository repository;
    struct error cause = {0};
    if (!owner_run(arena, list_job, r, &packed, error))
        return false;
    r->list = scan_unpack(arena, &packed);
    r->sha256 = git_find(arena, r->layer->tree, &repository) && git_uses_sha256(&repository);
    r->folds_ignored = request->exclude_ignored && gitignore_applies_to(arena, r->layer->tree);
    return !request->exclude_ignored ||
           gitignore_filter(arena, backends[0], r->layer->tree, &r->list, &cause) ||
           fail_with(error, "cannot ask git what it ignores", &cause);
}

bool overlay_state_diff(const char *state_dir, const struct diff_request *request, int out,
                        struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    layer_list all;
    struct selection selection;
    struct buffer nothing;
    if (!path_selection_read_since(&arena, state_dir, request->since, &request->paths, &all,
                                   &selection, error))
        return false;
    struct printer printer = {
        .request = request, .directory = layers_common_directory(&arena, &all), .out = out};
    vec_each (layer, &all) {
        struct layer_diff r = {.layer = layer,
                               .selection = &selection,
                               .since = request->since,
                               .prefix = path_rest(layer->tree, printer.directory)};
        if (!list_changes(&arena, request, &r, error))
            return false;
        vec_push(&arena, &printer.layers, r);
    }
    return owner_run(&arena, print_job, &printer, &nothing, error);
}
