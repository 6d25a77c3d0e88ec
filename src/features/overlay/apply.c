/* Makes a session's changes on the host; see overlay_state_apply in review.h. Runs
 * unconfined, in the child of owner_run, and trusts nothing in a layer.
 *
 * Every change is checked, and everything new is staged on the host's disk, before the first
 * rename. So a conflict or a full disk is known before anything is deleted.
 *
 * It needs no journal. A change is a difference between the layer and the host, so one that has
 * been made is no longer found, and the layer is pruned only after the host's disk is synced. */
#include "features/overlay/apply.h"

#include "base/path_directories.h"

enum {
    NAMED_REFUSALS = 10
};

struct applier {
    const struct apply_request *request;
    layer_list layers;
    struct selection selection;
    const char *saved;   /* the directory for the old versions of files */
    const char *rescued; /* that for those which a killed apply left */
    struct arena *arena;
    struct error *error;
    layer_plans plans;
    size_t refused;
    bool move_failed; /* a file may not reach the name that the session moved it to */
    bool conflicts;
    bool is_protected;
    strings saved_in;   /* the directories that old versions were moved to */
    strings rescued_in; /* likewise, for a killed apply's */
};

static const char *describe_refusal(struct arena *arena, const struct step *step, int cause)
{
    const struct node *before = &step->change->before;
    switch (step->refusal) {
    case REFUSAL_PROTECTED:
        return "it is hidden or protected";
    case REFUSAL_UNLISTED:
        return strerror(step->change->list_errno);
    case REFUSAL_PART_OF_GIT:
        return "it needs other changes to its git directory; name the whole directory";
    case REFUSAL_MISSING_OBJECTS:
        return step->detail;
    case REFUSAL_CONFLICT:
        if (step->detail)
            return text_format(arena, "it changed on the host meanwhile, and cannot be merged: %s",
                               step->detail);
        return node_is_special(before) ? "it changed on the host meanwhile, or the session moved "
                                         "it, and apply cannot make a FIFO or a socket"
               : before->mode          ? "it, or a directory above, changed on the host meanwhile"
                                       : "it seems to have been removed on the host meanwhile";
    case REFUSAL_NONE:
        break;
    }
    return cause == ESTALE || cause == EEXIST ? "something else is there on the host"
                                              : strerror(cause);
}

static bool is_pending(const struct step *step)
{
    return step->state == STEP_WAITING || step->state == STEP_STAGED;
}

static struct step *end_of(struct step *top)
{
    return top + top->changes.count;
}

/* Leaves a change in the session, and with a new directory all that is in it. */
static void drop(struct applier *a, struct step *step, enum step_state state)
{
    const struct change *change = step->change;
    for (struct step *inner = step;
         inner < end_of(step->top) && path_within(inner->change->path, change->path); inner++) {
        if (is_pending(inner))
            inner->state = STEP_HELD_BACK;
        a->move_failed |= inner->is_moved_here;
    }
    step->state = state;
}

/* If step->refusal is REFUSAL_NONE, errno has the cause. */
static void refuse(struct applier *a, const struct layer_plan *plan, struct step *step)
{
    AUTO_ARENA struct arena arena = {0};
    step->reason = text_copy(a->arena, describe_refusal(&arena, step, errno));
    const char *path = path_join(&arena, plan->layer->tree, step->change->path);
    a->is_protected |= step->refusal == REFUSAL_PROTECTED;
    a->conflicts |= step->refusal == REFUSAL_CONFLICT;
    if (a->refused++ < NAMED_REFUSALS)
        error_add(a->error, false, "%.200s%s %s %s: %s", path, strlen(path) > 200 ? "..." : "",
                  a->request->dry_run ? "would not be" : "was not",
                  step->change->after.mode ? "applied" : "deleted", step->reason);
    drop(a, step, STEP_REFUSED);
}

static bool must_hold(const struct applier *a, const struct step *step)
{
    return a->refused > 0 &&
           (a->request->atomic || step->git != GIT_NONE || step->phase >= PHASE_CHANGE_TYPE ||
            (step->phase == PHASE_EDIT_MOVED && a->move_failed));
}

/* A file that is staged in a new directory would be renamed into place with it, so remove it. */
static void unstage(struct applier *a, const struct layer_plan *plan, struct step *step)
{
    if (!staging_remove(&plan->dirs, step->top->change->path, step->change) &&
        is_pending(step->top))
        refuse(a, plan, step->top);
}

static void hold_back(struct applier *a)
{
    vec_each (plan, &a->plans)
        vec_each (step, &plan->steps) {
            if (!is_pending(step) || !must_hold(a, step))
                continue;
            if (step->state == STEP_STAGED && step != step->top)
                unstage(a, plan, step);
            drop(a, step, STEP_HELD_BACK);
        }
}

static bool open_layers(struct applier *a)
{
    vec_each (layer, &a->layers) {
        struct layer_plan plan = {.layer = layer};
        if (!directories_read(a->arena, layer, a->error))
            return false;
        /* The changes in a layer that cannot be opened are refused. The child's exit closes it. */
        if (!layer_open(a->arena, layer, &plan.dirs, a->error)) {
            a->move_failed = true;
            a->refused++;
            continue;
        }
        changeset all = scan_tree(a->arena, &plan.dirs);
        plan.pending = conflict_classify(a->arena, layer, &plan.dirs, &all);
        vec_push(a->arena, &a->plans, plan);
    }
    return true;
}

/* A full state directory must not stop apply, which is the way to empty it. The old record then
 * stays, with its earlier `since`: applied files count as changed on the host, and nothing is
 * lost. */
static bool save_layer(struct applier *a, const struct layer_plan *plan)
{
    struct error cause = {0};
    struct layer *layer = plan->layer;
    return (layer_write(a->arena, layer, &cause) &&
            (!plan->was_reset || (directories_write(layer, &cause) &&
                                  baseline_write(layer, plan->earlier_since, &cause)))) ||
           is_disk_full(errno) || fail_with(a->error, NULL, &cause);
}

/* Removes the staging directories; with `rescue`, those of an apply that was killed. Each is beside
 * a top step's path, and so in a directory that the layer has, unless the session deleted it. */
static bool clean(struct applier *a, const struct layer_plan *plan, bool rescue)
{
    AUTO_ARENA struct arena arena = {0};
    changeset all = scan_tree(&arena, &(struct scan){.upper = plan->dirs.upper, .lower = -1});
    strings directories = {0};
    bool cleaned = true;
    vec_each (entry, &all)
        if (S_ISDIR(entry->after.mode))
            vec_push(&arena, &directories, entry->path);
    vec_each (step, &plan->steps) {
        const char *path = step->change->path;
        if (step == step->top && !step->change->after.mode && strchr(path, '/'))
            vec_push(&arena, &directories,
                     text_slice(&arena, path, (size_t)(strrchr(path, '/') - path)));
    }
    vec_each (directory, &directories)
        if (((rescue && !leftovers_save(a->arena, plan, *directory, a->rescued, &a->rescued_in)) ||
             !staging_clean(&plan->dirs, *directory)) &&
            cleaned)
            cleaned = fail_errno(a->error, "cannot remove %s/%s",
                                 path_join(&arena, plan->layer->tree, *directory),
                                 plan->layer->staging_name);
    return cleaned;
}

static void stage(struct applier *a, const struct layer_plan *plan, struct step *step)
{
    const struct change *change = step->change;
    if (!is_pending(step) || !change->after.mode || is_directory_chmod(change) ||
        must_hold(a, step))
        return;
    if (staging_add(&plan->dirs, step)) {
        step->state = STEP_STAGED;
    } else {
        refuse(a, plan, step);
        unstage(a, plan, step);
    }
}

/* What is in git directories goes last, so that the other files get the disk's space first. */
static bool stage_all(struct applier *a)
{
    for (int git = false; git <= true; git++)
        vec_each (plan, &a->plans)
            vec_each (step, &plan->steps)
                if ((step->git != GIT_NONE) == git)
                    stage(a, plan, step);
    hold_back(a);
    vec_each (plan, &a->plans)
        if (plan->steps.count > 0 && !system_syncfs(plan->dirs.lower))
            return fail_errno(a->error, "cannot write %s to its disk", plan->layer->tree);
    return true;
}

/* After a refusal, an edit may have replaced the host's only copy of something that the session
 * keeps in a change that was not made, as `git stash` does. So the old version is saved. */
static bool save_old_version(struct applier *a, const struct layer_plan *plan, struct step *top)
{
    if (a->refused == 0 || !top->needs_saving)
        return true;
    const char *directory = staging_save(a->arena, plan, top->change->path, a->saved);
    if (!directory)
        return false;
    top->needs_saving = false;
    if (a->saved_in.count == 0 || !text_equal(a->saved_in.items[a->saved_in.count - 1], directory))
        vec_push(a->arena, &a->saved_in, directory);
    return true;
}

static void commit(struct applier *a, const struct layer_plan *plan, struct step *top)
{
    if (must_hold(a, top)) {
        drop(a, top, STEP_HELD_BACK);
    } else if (staging_commit(&plan->dirs, top, a->request->atomic, a->refused > 0)) {
        for (struct step *step = top; step < end_of(top); step++)
            if (is_pending(step))
                step->state = STEP_DONE;
    } else {
        refuse(a, plan, top);
        a->move_failed = true; /* a later phase, which is now held back, may have a new name */
    }
    if (!a->request->atomic)
        save_old_version(a, plan, top); /* prune_and_reset retries, and reports a failure */
}

static void commit_all(struct applier *a)
{
    for (enum phase phase = 0; phase < PHASES; phase++)
        vec_each (plan, &a->plans)
            vec_each (step, &plan->steps)
                if (step == step->top && step->phase == phase && is_pending(step))
                    commit(a, plan, step);
}

/* In the reverse order of phases, and no further than the first failure, so that the host is always
 * in a state that committing passed through. */
static bool undo_phase(struct applier *a, enum phase phase, const struct layer_plan *plan)
{
    changeset undone = {0};
    bool whole = true;
    vec_each (step, &plan->steps) {
        if (!whole || step != step->top || step->phase != phase || step->state != STEP_DONE)
            continue;
        whole = staging_undo(&plan->dirs, &step->changes) ||
                fail_errno(a->error, "the change to %s/%s cannot be undone", plan->layer->tree,
                           step->change->path);
        if (whole) {
            for (struct step *inner = step; inner < end_of(step); inner++)
                if (inner->state == STEP_DONE)
                    inner->state = STEP_HELD_BACK;
            step->needs_saving = false;
            vec_push(a->arena, &undone, *step->change);
        }
    }
    conflict_ignore_ctime(a->arena, plan->layer, &undone);
    return whole;
}

static void undo_all(struct applier *a)
{
    for (enum phase phase = PHASES; phase-- > 0;)
        vec_each (plan, &a->plans)
            if (!undo_phase(a, phase, plan))
                return;
}

/* Makes the host's present state the session's baseline, except for the changes still pending. */
static bool prune_and_reset(struct applier *a, struct layer_plan *plan)
{
    struct layer next = *plan->layer;
    vec_each (step, &plan->steps)
        if (!save_old_version(a, plan, step))
            return fail_errno(a->error,
                              "before you apply again, move the old version of %s/%s out of the "
                              "%s beside it; it could not be saved",
                              next.tree, step->change->path, next.staging_name);
    if (!clean(a, plan, false) || !layer_reset_baseline(a->arena, &next, a->error))
        return false;
    vec_each (step, &plan->steps)
        if (step->merged && step->state == STEP_DONE && !merge_update_layer(plan, step))
            return fail_errno(a->error, "cannot give the session the merged %s/%s", next.tree,
                              step->change->path);
    changeset all = scan_tree(a->arena, &plan->dirs);
    changeset left = conflict_classify(a->arena, plan->layer, &plan->dirs, &all);
    plan->earlier_since = plan->layer->since;
    plan->layer->since = next.since;
    plan->layer->directories = next.directories;
    /* FIFOs and sockets are never applied. They stay in the layer for as long as any change does.
     */
    return prune_layer(plan->layer, &plan->dirs, left.count > 0 ? &all : &left) ||
           fail_errno(a->error, "cannot tidy %s", plan->layer->directory);
}

/* Decides what becomes of each change, and changes neither the host nor the session. */
static bool decide(struct applier *a)
{
    steps_plan(a->arena, &a->plans, &a->selection, a->request->force);
    vec_each (plan, &a->plans)
        if (a->request->merge && !merge_conflicts(a->arena, plan, a->error))
            return false;
    vec_each (plan, &a->plans)
        vec_each (step, &plan->steps)
            if (step->refusal != REFUSAL_NONE)
                refuse(a, plan, step);
    hold_back(a);
    return true;
}

static void mark_all_done(struct applier *a)
{
    vec_each (plan, &a->plans)
        vec_each (step, &plan->steps)
            if (is_pending(step))
                step->state = STEP_DONE;
}

static void apply_all(struct applier *a)
{
    if (a->refused > 0 && a->request->atomic)
        return;
    vec_each (plan, &a->plans)
        if ((plan->pending.count > 0 && !save_layer(a, plan)) || !clean(a, plan, true))
            return;
    if (stage_all(a))
        commit_all(a);
    if (a->refused > 0 && a->request->atomic)
        undo_all(a);
    /* All layers are pruned first, which makes room for the records. */
    vec_each (plan, &a->plans)
        plan->was_reset = prune_and_reset(a, plan);
    vec_each (plan, &a->plans)
        if (plan->was_reset)
            save_layer(a, plan);
}

/* Once every change is made, the old versions that a killed apply left are not needed. Remove those
 * that were saved inside the tree, so that the tree is the same as after an uninterrupted apply. */
static void remove_rescued_from_tree(struct applier *a)
{
    strings kept = {0};
    if (a->error->count > 0 || a->selection.paths.count > 0)
        return;
    vec_each (place, &a->rescued_in)
        if (text_equal(*place, a->rescued) || !path_remove_tree(AT_FDCWD, *place))
            vec_push(a->arena, &kept, *place);
    a->rescued_in = kept;
}

static const char *describe_places(struct arena *arena, const strings *places)
{
    return text_format(arena, "%s%s", places->items[0],
                       places->count > 1 ? ", and in .sbx-replaced-* beside them" : "");
}

static size_t count_steps(const struct applier *a, enum step_state state)
{
    size_t count = 0;
    vec_each (plan, &a->plans)
        vec_each (step, &plan->steps)
            count += step->state == state;
    return count;
}

static void add_advice(const struct applier *a)
{
    size_t held = count_steps(a, STEP_HELD_BACK);
    if (a->refused > NAMED_REFUSALS)
        error_add(a->error, false, "%zu more changes stay in the session; its diff shows them",
                  a->refused - NAMED_REFUSALS);
    if (a->refused > 0 && a->request->atomic && count_steps(a, STEP_DONE) == 0)
        error_add(a->error, false, "nothing was changed, because of --atomic");
    else if (held > 0)
        error_add(a->error, false,
                  "%zu other change%s held back, as after a refusal nothing is deleted and no git "
                  "directory is changed; resolve the refusal, or name the paths to apply",
                  held, held == 1 ? " was" : "s were");
    if (a->saved_in.count > 0)
        error_add(a->error, false, "the old versions of the files that were replaced are in %s",
                  describe_places(a->arena, &a->saved_in));
    if (a->is_protected)
        error_add(
            a->error, false,
            "to keep a hidden or protected file, copy it from the diff; then close with --discard");
    if (a->conflicts)
        error_add(a->error, false,
                  "the session's diff shows both sides; %s--force takes the session's",
                  a->request->merge ? "" : "--merge tries to combine them, and ");
}

static bool apply_job(struct arena *arena, const void *context, struct buffer *result,
                      struct error *error)
{
    struct applier a = *(const struct applier *)context;
    a.arena = arena;
    a.error = error;
    if (open_layers(&a) && decide(&a))
        (a.request->dry_run ? mark_all_done : apply_all)(&a);
    remove_rescued_from_tree(&a);
    if (!a.request->dry_run)
        add_advice(&a);
    size_t applied = count_steps(&a, STEP_DONE);
    buffer_add(arena, result, &applied, sizeof applied);
    if (a.rescued_in.count > 0)
        buffer_format(arena, result, "%s", describe_places(arena, &a.rescued_in));
    vec_each (place, &a.rescued_in)
        vec_push(arena, &a.saved_in, *place);
    if ((a.request->dry_run || a.request->json) &&
        !listing_write(arena, a.request, &a.layers, &a.plans, &a.saved_in))
        return fail_errno(error, "cannot list the changes");
    return error->count == 0;
}

bool overlay_state_check_request(const char *state_dir, const struct apply_request *request,
                                 struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct applier a;
    return path_selection_read(&arena, state_dir, &request->paths, &a.layers, &a.selection, error);
}

bool overlay_state_apply(struct arena *arena, const char *state_dir,
                         const struct apply_request *request, struct apply_result *result,
                         struct error *error)
{
    struct applier a = {.request = request};
    const char *state = path_parent(arena, path_parent(arena, path_parent(arena, state_dir)));
    a.saved = text_format(arena, "%s/replaced/%s", state, system_unique_name(arena));
    a.rescued = text_format(arena, "%s-interrupted", a.saved);
    struct buffer bytes = {0};
    bool whole =
        path_selection_read(arena, state_dir, &request->paths, &a.layers, &a.selection, error) &&
        owner_run(arena, apply_job, &a, &bytes, error);
    *result = (struct apply_result){0};
    if (bytes.length >= sizeof result->applied)
        memcpy(&result->applied, bytes.data, sizeof result->applied);
    if (bytes.length > sizeof result->applied)
        result->rescued_in = text_slice(arena, bytes.data + sizeof result->applied,
                                        bytes.length - sizeof result->applied);
    return whole;
}
