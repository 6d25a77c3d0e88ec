/* Decides what apply does with each change of a layer, and in which order. It changes nothing. Runs
 * unconfined, in the child of owner_run. */
#pragma once

#include "features/overlay/git_paths.h"
#include "features/overlay/path_selection.h"

/* Roots are committed in this order. Wherever that is interrupted, the host has the new name of a
 * moved file before it loses the old one, and git has an object before anything names it. */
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
    STEP_HELD, /* back, because another was refused */
    STEP_REFUSED
};

enum refusal {
    REFUSAL_NONE,
    REFUSAL_GUARD,
    REFUSAL_UNLISTED, /* change.problem has the cause */
    REFUSAL_CONFLICT,
    REFUSAL_PART_OF_GIT /* it needs a change to its repository that was not chosen */
};

/* One for each chosen change. */
struct step {
    const struct change *change;
    struct step *root; /* see apply_staging.h; the steps beneath a root follow it */
    changeset beneath; /* for a root: its own change and theirs */
    enum phase phase;  /* of its root */
    enum git_part git;
    enum refusal refusal;
    enum step_state state;
    bool is_moved_here; /* its new content is that of a host file which is rewritten */
    bool needs_saving;  /* the staging directory has host content that the session may lack */
};

/* The work on one layer. */
struct work {
    struct layer *layer;
    struct scan sides;
    changeset pending;
    VEC(struct step) steps;
};

typedef VEC(struct work) work_list;

/* Fills in the steps from the pending changes, whose conflicts must have been settled. */
void steps_plan(struct arena *arena, const work_list *all, const struct choice *choice, bool force);
