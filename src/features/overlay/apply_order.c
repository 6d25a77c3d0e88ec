/* Decides which changes apply refuses, and the order of the others. It only reads. Layers are
 * planned together, since a file can be moved from one to another, and a repository can span
 * several. */
#include "features/overlay/apply.h"

enum {
    FINGERPRINT_BYTES = 4096
};

/* Each list is sorted. */
struct planner {
    struct arena *arena;
    const struct selection *selection;
    bool force;
    struct gitdir_cache cache;
    strings old_contents; /* the fingerprints of the files that are rewritten */
    strings deleted_contents;
    strings new_contents;
    strings partly_chosen;   /* git directories with a change that is not chosen */
    strings lacking_objects; /* those where that is a new object */
    const char *checked;     /* the last git directory whose objects were checked */
};

/* Identifies a file across a move by its size, its mtime and its first bytes, which tell apart
 * files that were written together. Returns "" if `side` is no regular file, or only the mode
 * changed. */
static const char *fingerprint(struct planner *p, int top, const struct change *change,
                               const struct node *side)
{
    char start[FINGERPRINT_BYTES];
    char digest[DIGEST_SIZE];
    if (!S_ISREG(side->mode) || (change->before.mode && change->after.mode && !change->rewritten))
        return "";
    AUTO_CLOSE int fd = path_open_regular(top, change->path);
    ssize_t length = fd < 0 ? -1 : read(fd, start, sizeof start);
    system_digest(start, (size_t)larger(length, 0), digest);
    return text_format(p->arena, "%s %s", size_and_mtime(p->arena, side), digest);
}

static void note_change(struct planner *p, const struct layer_plan *plan,
                        const struct change *change)
{
    if (path_selection_includes(p->selection, plan->layer, change)) {
        const char *old = fingerprint(p, plan->dirs.lower, change, &change->before);
        const char *new = fingerprint(p, plan->dirs.upper, change, &change->after);
        if (*old)
            vec_push(p->arena, change->after.mode ? &p->old_contents : &p->deleted_contents, old);
        if (*new)
            vec_push(p->arena, &p->new_contents, new);
        return;
    }
    const char *gitdir;
    enum git_part part = git_part_of(p->arena, &p->cache, plan->layer, change, &gitdir);
    if (gitdir)
        vec_push(p->arena, &p->partly_chosen, gitdir);
    if (part == GIT_OBJECT && !change->before.mode)
        vec_push(p->arena, &p->lacking_objects, gitdir);
}

static enum step_refusal find_refusal(const struct planner *p, const struct layer_plan *plan,
                                      const struct step *step, const char *gitdir)
{
    const struct change *change = step->change;
    if (protected_paths_forbids(plan->layer, change))
        return REFUSAL_PROTECTED;
    if (change->list_errno)
        return REFUSAL_UNLISTED;
    if (!p->force && conflict_found(plan->layer, change))
        return REFUSAL_CONFLICT;
    if (gitdir && (step->git == GIT_OBJECT
                       ? !change->after.mode && strings_sorted_have(&p->partly_chosen, gitdir)
                       : strings_sorted_have(&p->lacking_objects, gitdir)))
        return REFUSAL_PART_OF_GIT;
    return REFUSAL_NONE;
}

/* One refusal holds back all of a git directory, so only its first ref is checked. */
static void check_objects(struct planner *p, const struct layer_plan *plan, struct step *step,
                          const char *gitdir)
{
    if (p->force || step->refusal != REFUSAL_NONE || !S_ISREG(step->change->after.mode) ||
        (step->git != GIT_REF && step->git != GIT_HEAD) ||
        (p->checked && text_equal(p->checked, gitdir)))
        return;
    p->checked = gitdir;
    if ((step->detail = git_objects_check(p->arena, plan->layer, gitdir)))
        step->refusal = REFUSAL_MISSING_OBJECTS;
}

static enum phase find_phase(struct planner *p, const struct layer_plan *plan,
                             const struct step *top)
{
    const struct change *change = top->change;
    if (!change->after.mode && top->changes.items[top->changes.count - 1].after.mode)
        return PHASE_CHANGE_TYPE;
    if (!change->after.mode)
        return top->git == GIT_OBJECT ? PHASE_DELETE_OBJECT : PHASE_DELETE;
    switch (top->git) {
    case GIT_OBJECT:
        return PHASE_ADD;
    case GIT_OTHER:
        return PHASE_GIT_OTHER;
    case GIT_REF:
        return PHASE_GIT_REF;
    case GIT_HEAD:
        return PHASE_GIT_HEAD;
    case GIT_NONE:
        break;
    }
    if (!change->before.mode)
        return PHASE_ADD;
    /* If an equal file is deleted, that one keeps the content on the host for long enough. */
    const char *old = fingerprint(p, plan->dirs.lower, change, &change->before);
    return strings_sorted_have(&p->new_contents, old) &&
                   !strings_sorted_have(&p->deleted_contents, old)
               ? PHASE_EDIT_MOVED
               : PHASE_EDIT;
}

static void plan_layer(struct planner *p, struct layer_plan *plan)
{
    struct step *top = NULL;
    vec_reserve(p->arena, &plan->steps, plan->pending.count); /* so that no step moves */
    vec_each (change, &plan->pending) {
        if (!path_selection_includes(p->selection, plan->layer, change))
            continue;
        struct step *step = &plan->steps.items[plan->steps.count++];
        if (!top || is_directory_chmod(top->change) ||
            !path_within(change->path, top->change->path))
            top = step;
        step->change = change;
        step->top = top;
        const char *gitdir;
        step->git = git_part_of(p->arena, &p->cache, plan->layer, change, &gitdir);
        step->refusal = find_refusal(p, plan, step, gitdir);
        check_objects(p, plan, step, gitdir);
        step->is_moved_here =
            p->old_contents.count > 0 &&
            strings_sorted_have(&p->old_contents,
                                fingerprint(p, plan->dirs.upper, change, &change->after));
        vec_push(p->arena, &top->changes, *change);
    }
    vec_each (step, &plan->steps)
        step->phase = step == step->top ? find_phase(p, plan, step) : step->top->phase;
}

void steps_plan(struct arena *arena, const layer_plans *all, const struct selection *selection,
                bool force)
{
    struct planner p = {.arena = arena, .selection = selection, .force = force};
    vec_each (plan, all)
        vec_each (change, &plan->pending)
            note_change(&p, plan, change);
    strings_sort(&p.old_contents);
    strings_sort(&p.deleted_contents);
    strings_sort(&p.new_contents);
    strings_sort(&p.partly_chosen);
    strings_sort(&p.lacking_objects);
    vec_each (plan, all)
        plan_layer(&p, plan);
}
