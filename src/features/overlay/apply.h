/* Declarations shared by the files that implement `session apply`. All of them run unconfined, in
 * the child of owner_run. */
#pragma once

#include "features/overlay/baseline.h"
#include "features/overlay/review.h"

/* gitdir_parts.c */

enum git_part {
    GIT_NONE,
    GIT_OBJECT,
    GIT_OTHER, /* such as the index, a reflog or a commit graph; these name objects */
    GIT_REF,
    GIT_HEAD
};

/* The git directory that holds a changed path. It starts zeroed, and caches the last look-up. */
struct gitdir_cache {
    const char *parent;
    const char *gitdir;
};

/* Finds the innermost git directory that holds a change, or NULL, and the part of it that the
 * change is in. A git directory is named .git, or has HEAD, objects and refs on the host or in the
 * layer. A .git counts as lying in itself. */
enum git_part git_part_of(struct arena *arena, struct gitdir_cache *cache,
                          const struct layer *layer, const struct change *change,
                          const char **gitdir);

/* conflict_content.c */

enum content_verdict {
    CONTENT_UNKNOWN, /* so the file's times decide */
    CONTENT_SAME,
    CONTENT_CHANGED
};

/* The members after `dirs` are caches, which start zeroed. */
struct content_checker {
    struct arena *arena;
    const struct layer *layer;
    const struct scan *dirs;
    struct gitdir_cache gitdirs;
    bool has_baseline;
    struct baseline baseline;
    strings copied;
    const char *packed_in; /* the git directory that `packed` is from */
    baseline_files packed;
};

enum content_verdict content_check(struct content_checker *checker, const struct change *change);

/* conflict.c */

/* Items of LAYER_UNCHANGED that start with this are those of apply_merge.c. */
#define MERGE_NOTE "merged "

/* Sorts the changes in `all`, a scan of the layer, into LAYER_UNCHANGED and LAYER_CONFLICTS,
 * replacing both lists. Returns the changes that layer_pending would. */
changeset conflict_classify(struct arena *arena, struct layer *layer, const struct scan *dirs,
                            const changeset *all);

/* Tells the next conflict_classify that apply itself changed the ctime of these files. */
void conflict_ignore_ctime(struct arena *arena, struct layer *layer, const changeset *changes);

/* A file's size and modify time, which stay the same when it is moved. */
const char *size_and_mtime(struct arena *arena, const struct node *node);

/* Valid after conflict_classify. */
static inline bool conflict_found(const struct layer *layer, const struct change *change)
{
    return strings_sorted_have(&layer->lists[LAYER_CONFLICTS], change->path);
}

/* Whether two results of node_stat describe the same, unmodified file. */
bool node_unchanged(const struct node *then, const struct node *now);

/* apply_order.c */

/* Steps are committed in this order. Wherever apply is interrupted, the host has the new name of a
 * moved file before it loses the old one, and git has an object before anything refers to it. */
enum phase {
    PHASE_ADD,
    PHASE_EDIT,
    PHASE_EDIT_MOVED, /* the file's old content has another name in the session */
    PHASE_GIT_OTHER,
    PHASE_GIT_REF,
    PHASE_CHANGE_TYPE,
    PHASE_GIT_HEAD,
    PHASE_DELETE,
    PHASE_DELETE_OBJECT,
    PHASES
};

enum step_state {
    STEP_WAITING,
    STEP_STAGED,
    STEP_DONE,
    STEP_HELD_BACK, /* because another step was refused */
    STEP_REFUSED
};

enum step_refusal {
    REFUSAL_NONE,
    REFUSAL_PROTECTED,
    REFUSAL_UNLISTED, /* change.list_errno has the cause */
    REFUSAL_CONFLICT,
    REFUSAL_MISSING_OBJECTS,
    REFUSAL_PART_OF_GIT /* it needs a change to its repository that was not chosen */
};

/* One for each selected change. A top step is committed with one rename, together with the steps
 * beneath it, which follow it in the list. It is an edited file, or the topmost entry that is added
 * or deleted. */
struct step {
    const struct change *change;
    struct step *top;
    changeset changes; /* of a top step: its own and those beneath it */
    enum phase phase;  /* that of its top step */
    enum git_part git;
    enum step_refusal refusal;
    enum step_state state;
    const char *detail; /* why it was not merged, or which objects are missing; may be NULL */
    const char *reason; /* why it was refused, in full */
    const char *merged; /* the text that replaces both versions, or NULL */
    mode_t merged_mode;
    bool is_moved_here; /* its new content is that of a host file which is rewritten */
    bool needs_saving;  /* the staging directory has host content that the session may lack */
};

/* The steps for one layer. */
struct layer_plan {
    struct layer *layer;
    struct scan dirs;
    changeset pending;
    VEC(struct step) steps;
    bool was_reset;      /* it was pruned, and its record is to be written */
    nanos earlier_since; /* the layer's, before that */
};

typedef VEC(struct layer_plan) layer_plans;

/* Fills in the steps from the pending changes, after conflict_classify. It changes no file. */
void steps_plan(struct arena *arena, const layer_plans *all, const struct selection *selection,
                bool force);

/* apply_staging.c. `top` is a top step or its path. A failure leaves the cause in errno, which is
 * ESTALE if the host's file is no longer what the change says. */

/* A directory's new mode needs no staging. */
static inline bool is_directory_chmod(const struct change *change)
{
    return S_ISDIR(change->before.mode) && S_ISDIR(change->after.mode);
}

/* Copies the new version of a path into the staging directory. Its parent must have been staged. */
bool staging_add(const struct scan *dirs, const struct step *step);
bool staging_remove(const struct scan *dirs, const char *top, const struct change *change);

/* Makes the changes of a top step. What they replace goes to the staging directory, and with
 * `undoable` so does what they delete. With `keep_old`, it fails rather than destroy the old
 * version of a file. Sets top->needs_saving. */
bool staging_commit(const struct scan *dirs, struct step *top, bool undoable, bool keep_old);

/* Moves the old version of `top` from the staging directory to the same path under `saved`. If
 * rename(2) fails, as across file systems, it goes into a directory beside `top`. Returns the
 * directory to name to the user, or NULL. */
const char *staging_save(struct arena *arena, const struct layer_plan *plan, const char *top,
                         const char *saved);

/* Reverts an undoable commit. It fails on a file system without RENAME_EXCHANGE. */
bool staging_undo(const struct scan *dirs, const changeset *changes);

/* Removes the staging directory, if there is one, from a directory of the host's. */
bool staging_clean(const struct scan *dirs, const char *directory);

/* apply_leftovers.c */

/* Calls staging_save for each of the host's files in the staging directory of `directory`, and adds
 * the results to `places`. False leaves the cause in errno. */
bool leftovers_save(struct arena *arena, const struct layer_plan *plan, const char *directory,
                    const char *saved, strings *places);

/* apply_git_objects.c */

/* Why the session's refs in a git directory cannot be applied, or NULL. */
const char *git_objects_check(struct arena *arena, const struct layer *layer, const char *gitdir);

/* apply_merge.c */

/* After steps_plan, gives each file that both sides changed either `merged` or a `detail`. It
 * changes neither side. */
bool merge_conflicts(struct arena *arena, struct layer_plan *plan, struct error *error);

/* These make a new file of a step's merged text, and put one in place of the session's version.
 * False leaves the cause in errno. */
bool merge_write(const struct step *step, const struct node *owner, int directory,
                 const char *name);
bool merge_update_layer(const struct layer_plan *plan, const struct step *step);

/* apply_listing.c */

bool listing_write(struct arena *arena, const struct apply_request *request,
                   const layer_list *layers, const layer_plans *plans, const strings *saved_in);

/* prune_applied_changes.c */

/* Keeps only `pending` and the directories above. False leaves the cause in errno. */
bool prune_layer(const struct layer *layer, const struct scan *dirs, const changeset *pending);
