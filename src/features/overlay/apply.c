/* Makes a store's changes on the host; see overlay_state_apply in overlay_state.h. Runs unconfined,
 * in the child of owner_run.
 *
 * Every change of every layer is judged, and everything new is staged on the host's disk, before
 * the first name changes. So a conflict or a full disk is known before anything is deleted.
 *
 * It needs no resume_file. A change is a difference between the layer and the host, so one that has
 * been made is no longer found, and the layer gives up nothing until the host has it on disk. */
#include "features/overlay/apply.h"

enum {
    NAMED_REFUSALS = 10
};

struct applier {
    const struct apply_request *request;
    layer_list layers;
    struct choice choice;
    const char *saved; /* the directory for the old versions of files */
    struct arena *arena;
    struct error *error;
    work_list works;
    size_t refused;
    bool move_failed; /* a file may not reach the name that the session moved it to */
    bool conflicts;
    bool guarded;
    const char *saved_in; /* the first directory that an old version was moved to */
    bool saved_elsewhere; /* some went to other directories */
};

static const char *describe_refusal(const struct step *step, int cause)
{
    const struct node *before = &step->change->before;
    switch (step->refusal) {
    case REFUSAL_GUARD:
        return "it is hidden or protected";
    case REFUSAL_UNLISTED:
        return strerror(step->change->problem);
    case REFUSAL_PART_OF_GIT:
        return "it needs other changes to its git directory; name the whole directory";
    case REFUSAL_CONFLICT:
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

static bool is_live(const struct step *step)
{
    return step->state == STEP_WAITING || step->state == STEP_STAGED;
}

static struct step *end_of(struct step *root)
{
    return root + root->beneath.count;
}

/* Leaves a change in the session, and with a new directory all that is in it. */
static void drop(struct applier *a, struct step *step, enum step_state state)
{
    const struct change *change = step->change;
    for (struct step *inner = step;
         inner < end_of(step->root) && path_within(inner->change->path, change->path); inner++) {
        if (is_live(inner))
            inner->state = STEP_HELD;
        a->move_failed |= inner->is_moved_here;
    }
    step->state = state;
}

/* Without a refusal from the plan, errno has the cause. */
static void refuse(struct applier *a, const struct work *work, struct step *step)
{
    AUTO_ARENA struct arena arena = {0};
    const char *cause = describe_refusal(step, errno);
    const char *path = path_join(&arena, work->layer->tree, step->change->path);
    a->guarded |= step->refusal == REFUSAL_GUARD;
    a->conflicts |= step->refusal == REFUSAL_CONFLICT;
    if (a->refused++ < NAMED_REFUSALS)
        error_add(a->error, false, "%.200s%s was not %s: %s", path, strlen(path) > 200 ? "..." : "",
                  step->change->after.mode ? "applied" : "deleted", cause);
    drop(a, step, STEP_REFUSED);
}

static bool must_hold(const struct applier *a, const struct step *step)
{
    return a->refused > 0 &&
           (a->request->atomic || step->git != GIT_NONE || step->phase >= PHASE_CHANGE_TYPE ||
            (step->phase == PHASE_EDIT_MOVED && a->move_failed));
}

/* What is staged in a new directory would go into place with it, so it has to be removed. */
static void unstage(struct applier *a, const struct work *work, struct step *step)
{
    if (!put_unstage(&work->sides, step->root->change->path, step->change) && is_live(step->root))
        refuse(a, work, step->root);
}

static void hold_back(struct applier *a)
{
    vec_each (work, &a->works)
        vec_each (step, &work->steps) {
            if (!is_live(step) || !must_hold(a, step))
                continue;
            if (step->state == STEP_STAGED && step != step->root)
                unstage(a, work, step);
            drop(a, step, STEP_HELD);
        }
}

static bool open_layers(struct applier *a)
{
    vec_each (layer, &a->layers) {
        struct work work = {.layer = layer};
        if (!directories_read(a->arena, layer, a->error))
            return false;
        /* The changes in a layer that cannot be opened are refused. The child's exit closes it. */
        if (!layer_open(a->arena, layer, &work.sides, a->error)) {
            a->move_failed = true;
            a->refused++;
            continue;
        }
        changeset all = scan_tree(a->arena, &work.sides);
        work.pending = conflict_settle(a->arena, layer, &work.sides, &all);
        vec_push(a->arena, &a->works, work);
    }
    return true;
}

/* A full store must not stop apply, which is how it is emptied. The old record then stays, with its
 * earlier `since`: files that were applied count as changed on the host, and nothing is lost. */
static bool save_layer(struct applier *a, struct layer *layer, bool with_directories)
{
    struct error cause = {0};
    return (layer_write(a->arena, layer, &cause) &&
            (!with_directories || directories_write(layer, &cause))) ||
           is_disk_full(errno) || fail_with(a->error, NULL, &cause);
}

/* Removes the staging directories, also those of an apply that was killed. Each is beside a root,
 * and so in a directory that the layer has, unless the session deleted that directory. */
static bool clean(struct applier *a, const struct work *work)
{
    AUTO_ARENA struct arena arena = {0};
    changeset all = scan_tree(&arena, &(struct scan){.upper = work->sides.upper, .lower = -1});
    strings directories = {0};
    bool cleaned = true;
    vec_each (entry, &all)
        if (S_ISDIR(entry->after.mode))
            vec_push(&arena, &directories, entry->path);
    vec_each (step, &work->steps) {
        const char *path = step->change->path;
        if (step == step->root && !step->change->after.mode && strchr(path, '/'))
            vec_push(&arena, &directories,
                     text_slice(&arena, path, (size_t)(strrchr(path, '/') - path)));
    }
    vec_each (directory, &directories)
        if (!put_clean(&work->sides, *directory) && cleaned)
            cleaned =
                fail_errno(a->error, "cannot remove %s/%s",
                           path_join(&arena, work->layer->tree, *directory), work->layer->spare);
    return cleaned;
}

static void stage(struct applier *a, const struct work *work, struct step *step)
{
    const struct change *change = step->change;
    if (!is_live(step) || !change->after.mode || put_is_chmod(change) || must_hold(a, step))
        return;
    if (put_stage(&work->sides, step->root->change->path, change)) {
        step->state = STEP_STAGED;
    } else {
        refuse(a, work, step);
        unstage(a, work, step);
    }
}

/* What is in git directories goes last, so that the other files get the disk's space first. */
static bool stage_all(struct applier *a)
{
    for (int git = false; git <= true; git++)
        vec_each (work, &a->works)
            vec_each (step, &work->steps)
                if ((step->git != GIT_NONE) == git)
                    stage(a, work, step);
    hold_back(a);
    vec_each (work, &a->works)
        if (work->steps.count > 0 && !platform_sync(work->sides.lower))
            return fail_errno(a->error, "cannot write %s to its disk", work->layer->tree);
    return true;
}

/* After a refusal, an edit may have replaced the host's only copy of something that the session
 * keeps in a change that was not made, as `git stash` does. So the old version is saved. */
static bool save_old_version(struct applier *a, const struct work *work, struct step *root)
{
    if (a->refused == 0 || !root->needs_saving)
        return true;
    const char *directory = put_save(a->arena, work, root->change->path, a->saved);
    if (!directory)
        return false;
    root->needs_saving = false;
    a->saved_in = a->saved_in ? a->saved_in : directory;
    a->saved_elsewhere |= !text_equal(a->saved_in, directory);
    return true;
}

static void commit(struct applier *a, const struct work *work, struct step *root)
{
    if (must_hold(a, root)) {
        drop(a, root, STEP_HELD);
    } else if (put_commit(&work->sides, root, a->request->atomic, a->refused > 0)) {
        for (struct step *step = root; step < end_of(root); step++)
            if (is_live(step))
                step->state = STEP_DONE;
    } else {
        refuse(a, work, root);
        a->move_failed = true; /* a later phase, which is now held back, may have a new name */
    }
    if (!a->request->atomic)
        save_old_version(a, work, root); /* restart tries again, and reports a failure */
}

static void commit_all(struct applier *a)
{
    for (enum phase phase = 0; phase < PHASES; phase++)
        vec_each (work, &a->works)
            vec_each (step, &work->steps)
                if (step == step->root && step->phase == phase && is_live(step))
                    commit(a, work, step);
}

/* In the reverse order of phases, and no further than the first failure, so that the host is always
 * in a state that committing passed through. */
static bool undo_phase(struct applier *a, enum phase phase, const struct work *work)
{
    changeset undone = {0};
    bool whole = true;
    vec_each (step, &work->steps) {
        if (!whole || step != step->root || step->phase != phase || step->state != STEP_DONE)
            continue;
        whole = put_undo(&work->sides, &step->beneath) ||
                fail_errno(a->error, "the change to %s/%s cannot be undone", work->layer->tree,
                           step->change->path);
        if (whole) {
            for (struct step *inner = step; inner < end_of(step); inner++)
                if (inner->state == STEP_DONE)
                    inner->state = STEP_HELD;
            step->needs_saving = false;
            vec_push(a->arena, &undone, *step->change);
        }
    }
    conflict_excuse(a->arena, work->layer, &undone);
    return whole;
}

static void undo_all(struct applier *a)
{
    for (enum phase phase = PHASES; phase-- > 0;)
        vec_each (work, &a->works)
            if (!undo_phase(a, phase, work))
                return;
}

/* From here on the session starts from the host as it now is, but for what is still pending. */
static bool restart(struct applier *a, struct work *work)
{
    struct layer next = *work->layer;
    vec_each (step, &work->steps)
        if (!save_old_version(a, work, step))
            return fail_errno(a->error,
                              "before you apply again, move the old version of %s/%s out of the "
                              "%s beside it; it could not be saved",
                              next.tree, step->change->path, next.spare);
    if (!clean(a, work) || !layer_start_anew(a->arena, &next, a->error))
        return false;
    changeset all = scan_tree(a->arena, &work->sides);
    changeset left = conflict_settle(a->arena, work->layer, &work->sides, &all);
    work->layer->since = next.since;
    work->layer->directories = next.directories;
    /* FIFOs and sockets are never applied. They stay in the layer for as long as any change does.
     */
    return prune_layer(work->layer, &work->sides, left.count > 0 ? &all : &left) ||
           fail_errno(a->error, "cannot tidy %s", work->layer->directory);
}

static void apply_all(struct applier *a)
{
    steps_plan(a->arena, &a->works, &a->choice, a->request->force);
    vec_each (work, &a->works)
        vec_each (step, &work->steps)
            if (step->refusal != REFUSAL_NONE)
                refuse(a, work, step);
    hold_back(a);
    if (a->refused > 0 && a->request->atomic)
        return;
    vec_each (work, &a->works)
        if ((work->pending.count > 0 && !save_layer(a, work->layer, false)) || !clean(a, work))
            return;
    if (stage_all(a))
        commit_all(a);
    if (a->refused > 0 && a->request->atomic)
        undo_all(a);
    /* All layers are pruned first, which makes room for the records. */
    vec_each (work, &a->works)
        work->restarted = restart(a, work);
    vec_each (work, &a->works)
        if (work->restarted)
            save_layer(a, work->layer, true);
}

static size_t count_steps(const struct applier *a, enum step_state state)
{
    size_t count = 0;
    vec_each (work, &a->works)
        vec_each (step, &work->steps)
            count += step->state == state;
    return count;
}

static void advise(const struct applier *a)
{
    size_t held = count_steps(a, STEP_HELD);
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
    if (a->saved_in)
        error_add(a->error, false, "the old versions of the files that were replaced are in %s%s",
                  a->saved_in, a->saved_elsewhere ? ", and in .sbx-replaced-* beside them" : "");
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
    struct applier a = *(const struct applier *)context;
    a.arena = arena;
    a.error = error;
    if (open_layers(&a))
        apply_all(&a);
    advise(&a);
    int64_t applied = (int64_t)count_steps(&a, STEP_DONE);
    buffer_add(arena, result, &applied, sizeof applied);
    return error->count == 0;
}

bool overlay_state_check_request(const char *store, const struct apply_request *request,
                                 struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct applier a;
    return path_selection_read(&arena, store, &request->paths, &a.layers, &a.choice, error);
}

bool overlay_state_apply(const char *store, const struct apply_request *request, size_t *applied,
                         struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct applier a = {.request = request};
    const char *state = path_parent(&arena, path_parent(&arena, path_parent(&arena, store)));
    a.saved = text_format(&arena, "%s/replaced/%s", state, system_unique_name(&arena));
    int64_t count = 0;
    bool whole = path_selection_read(&arena, store, &request->paths, &a.layers, &a.choice, error) &&
                 owner_count(apply_job, &a, &count, error);
    *applied = (size_t)count;
    return whole;
}
