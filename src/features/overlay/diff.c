/* Prints a session's changes; see overlay_state_diff in session_layers.h. Runs in the child of
 * owner_run, except for diff(1), which runs in a sandbox and sees only copies of the edited text
 * files. In the layer itself, a running command could replace one with a link to a hidden file. */
#include "features/overlay/internal.h"

#include "run/run.h"

#include <stdlib.h>

/* For each pair of copies: its number, a line feed, what diff prints, and a NUL. */
static const char script[] = "for old in *.old; do [ -e $old ] || break; n=${old%.old}; echo $n;"
                             " diff -a -u $old $n.new; [ $? -le 1 ] || exit 1; printf '\\0'; done";

struct layer_diff {
    const struct layer *layer;
    const struct selection *selection;
    const char *prefix; /* of each name */
    const char *copies; /* the directory for them */
    int out;
    changeset list;
    const char **hunks; /* for each change, or NULL */
};

static bool read_sides(struct arena *arena, const struct scan *tree, const struct change *change,
                       struct file_content sides[2])
{
    return patch_read_side(arena, tree->lower, change->path, &change->before, &sides[0]) &&
           patch_read_side(arena, tree->upper, change->path, &change->after, &sides[1]);
}

static bool write_copy(const char *path, const struct buffer *bytes)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    return fd >= 0 && io_write_all(fd, bytes->data, bytes->length);
}

/* Lists the selected changes, and copies both sides of each edited text file. */
static bool list_job(struct arena *arena, const void *context, struct buffer *result,
                     struct error *error)
{
    const struct layer_diff *r = context;
    AUTO_CLOSE_LAYER struct scan tree;
    if (!layer_open(arena, r->layer, &tree, error))
        return false;
    changeset all = layer_pending(arena, &tree);
    changeset list = {0};
    vec_each (change, &all)
        if (path_selection_includes(r->selection, r->layer, change))
            vec_push(arena, &list, *change);
    scan_pack(arena, &list, result);
    vec_each (change, &list) {
        AUTO_ARENA struct arena own = {0};
        struct file_content sides[2];
        if (!change->rewritten || !S_ISREG(change->after.mode) ||
            protected_paths_forbids(r->layer, change) || !read_sides(&own, &tree, change, sides) ||
            !sides[0].is_text || !sides[1].is_text)
            continue;
        const char *stem = text_format(&own, "%s/%td", r->copies, change - list.items);
        const char *old = text_format(&own, "%s.old", stem);
        bool copied = path_make_directories(r->copies, S_IRWXU) &&
                      write_copy(old, &sides[0].bytes) &&
                      write_copy(text_format(&own, "%s.new", stem), &sides[1].bytes);
        /* On a full disk the file gets no hunks, and is printed as replaced whole. */
        if (!copied && (!is_disk_full(errno) || !path_remove_tree(AT_FDCWD, old)))
            return fail_errno(error, "cannot copy the edited files to %s", r->copies);
    }
    return true;
}

static bool compare_copies(struct arena *arena, struct layer_diff *r, struct error *error)
{
    struct sandboxed_script call = {.script = script, .backend = backends[0]};
    struct buffer output = {0};
    struct error cause = {0};
    vec_push(arena, &call.shown, r->copies);
    if (!sandboxed_script_run(arena, &call, &output, &cause))
        return fail_with(error, "cannot run diff", &cause);
    strings parts = split_at_nuls(arena, &output);
    vec_each (part, &parts) {
        size_t number = strtoul(*part, NULL, 10);
        const char *first = strstr(*part, "\n@@ ");
        if (number < r->list.count)
            r->hunks[number] = first ? first + 1 : "";
    }
    return true;
}

/* Returns a comment for a change that a diff cannot express, "" to print nothing, or NULL for an
 * ordinary change. A directory that is made or removed with entries needs no comment, unless it is
 * world-writable. */
static const char *remark(struct arena *arena, const struct layer_diff *r,
                          const struct change *change)
{
    mode_t before = change->before.mode;
    mode_t after = change->after.mode;
    const struct change *next = change + 1;
    if (change->list_errno)
        return text_format(arena, "cannot be listed (%s)", strerror(change->list_errno));
    if (!S_ISDIR(before | after))
        return before && protected_paths_forbids(r->layer, change)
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

static void describe(struct arena *arena, const struct layer_diff *r, const struct scan *tree,
                     const struct change *change, struct buffer *text)
{
    const char *name = path_join_relative(arena, r->prefix, change->path);
    const char *hunks = r->hunks[change - r->list.items];
    const char *output = remark(arena, r, change);
    bool whole = !hunks && (change->rewritten || !change->before.mode || !change->after.mode);
    struct file_content sides[2];
    if (!output && whole && !read_sides(arena, tree, change, sides))
        output = text_format(arena, "changed, but cannot be read (%s)", strerror(errno));
    if (output) {
        if (*output)
            buffer_format(arena, text, "# %s: %s\n", patch_name(arena, "", *name ? name : "."),
                          output);
        return;
    }
    patch_add_header(arena, text, name, change);
    if (whole)
        patch_add_whole(arena, text, name, change, sides);
    else if (hunks && *hunks)
        patch_add_hunks(arena, text, name, change, hunks);
}

static bool print_job(struct arena *arena, const void *context, struct buffer *result,
                      struct error *error)
{
    (void)result;
    const struct layer_diff *r = context;
    AUTO_CLOSE_LAYER struct scan tree;
    if (!layer_open(arena, r->layer, &tree, error))
        return false;
    /* Ignore EPIPE, so that the diff can be piped to head(1). */
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return fail_errno(error, "cannot write the diff");
    vec_each (change, &r->list) {
        AUTO_ARENA struct arena own = {0};
        struct buffer text = {0};
        describe(&own, r, &tree, change, &text);
        if (!patch_write(r->out, &text))
            return errno == EPIPE || fail_errno(error, "cannot write the diff");
    }
    return true;
}

static bool diff_layer(struct arena *arena, struct layer_diff *r, struct error *error)
{
    struct buffer output;
    bool listed = owner_run(arena, list_job, r, &output, error);
    r->list = scan_unpack(arena, &output);
    r->hunks = arena_alloc(arena, r->list.count + 1, sizeof *r->hunks);
    bool compared = listed && (access(r->copies, F_OK) < 0 || compare_copies(arena, r, error));
    return (path_remove_tree(AT_FDCWD, r->copies) ||
            fail_errno(error, "cannot remove %s", r->copies)) &&
           compared && owner_run(arena, print_job, r, &output, error);
}

bool overlay_state_diff(const char *state_dir, const strings *paths, int out, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    layer_list all;
    struct selection selection;
    if (!path_selection_read(&arena, state_dir, paths, &all, &selection, error))
        return false;
    const char *base = all.items[0].tree;
    vec_each (layer, &all)
        while (!path_within(layer->tree, base))
            base = path_parent(&arena, base);
    const char *copies =
        text_format(&arena, "%s/" LAYER_TEMPORARY "%s", state_dir, system_unique_name(&arena));
    vec_each (layer, &all) {
        struct layer_diff layer_diff = {.layer = layer,
                                        .selection = &selection,
                                        .prefix = path_rest(layer->tree, base),
                                        .copies = copies,
                                        .out = out};
        if (!diff_layer(&arena, &layer_diff, error))
            return false;
    }
    return true;
}
