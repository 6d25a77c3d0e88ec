/* Chooses the back end, and never a weaker one in silence; see plan_choose in plan.h. */
#include "plan/plan.h"

#include "plan/diagnosis.h"

#include <stdlib.h>

static const char no_bwrap[] =
    "no bwrap is on the PATH outside the writable trees; install bubblewrap";

struct choice {
    struct arena *arena;
    const struct policy *policy;
    const struct plan_request *request;
    const struct machine *machine;
    struct diagnosis diagnosis;           /* made only for a refusal */
    const char *broken[BACKEND_NONE + 1]; /* the causes that a refusal would name */
};

static size_t count_gaps(const struct plan *plan, bool waived)
{
    size_t count = 0;
    for (enum key_id item = 0; item < ITEM_COUNT; item++)
        count += plan->enforced[item].gap && plan->enforced[item].waived == waived;
    return count;
}

static bool is_better(const struct plan *plan, const struct plan *best)
{
    if (!best->arena)
        return true;
    if (count_gaps(plan, false) != count_gaps(best, false))
        return count_gaps(plan, false) < count_gaps(best, false);
    return count_gaps(plan, false) == 0 && count_gaps(plan, true) < count_gaps(best, true);
}

/* It runs outside the sandbox, so it must not come from where a run can write. */
static const char *find_bwrap(const struct plan *plan)
{
    const char *search = getenv("PATH");
    strings directories = text_split(plan->arena, search ? search : "/usr/bin:/bin", ":");
    vec_each (directory, &directories) {
        const char *path = path_find_program(plan->arena, "bwrap", *directory);
        if (path && !writable_dirs_contain(&plan->view.writable_dirs, path) &&
            !writable_dirs_contain(&plan->view.writable_dirs,
                                   path_resolve(plan->arena, "/", path).path))
            return path;
    }
    return NULL;
}

/* Where namespaces are the trouble, their one cause says more than each back end's symptom. */
static void name_broken(const struct choice *choice, struct error *error)
{
    const char *const *broken = choice->broken;
    const struct diagnosis *diagnosis = &choice->diagnosis;
    if (diagnosis->cause) {
        error_add(error, false, "the %s cannot run here: %s",
                  !broken[BACKEND_NATIVE] ? "bwrap back end"
                  : broken[BACKEND_BWRAP] ? "native and bwrap back ends"
                                          : "native back end",
                  diagnosis->cause);
        error_add(error, false, "to mend that: %s", diagnosis->fix);
    }
    for (enum backend_id id = diagnosis->cause ? BACKEND_LANDLOCK : 0; id < BACKEND_NONE; id++)
        if (broken[id])
            error_add(error, false, "the %s back end cannot run here: %s",
                      key_word(choice->arena, KEY_BACKEND, id), broken[id]);
}

/* Whether `-p ci` would waive this gap. */
static bool ci_waives(enum key_id item, const struct setting *setting)
{
    bool listed =
        item >= KEY_COUNT || item == KEY_HOSTNAME || item == KEY_PROTECT || item == KEY_NETWORK;
    return listed && (!setting || setting->origin.kind == FROM_PRESET);
}

static bool refuse(const struct choice *choice, const struct plan *nearest, struct error *error)
{
    struct arena *arena = choice->arena;
    name_broken(choice, error);
    if (!nearest->arena)
        return fail(error, "`sbx doctor` shows what this machine lacks, and how to get it");

    strings flags = {0};
    bool by_preset = true;
    for (enum key_id item = 0; item < ITEM_COUNT; item++) {
        const struct enforcement *enforced = &nearest->enforced[item];
        if (!enforced->gap || enforced->waived)
            continue;
        const struct setting *setting = enforced->setting;
        error_add(error, false, "the %s back end cannot enforce %s%s: %s",
                  key_word(arena, KEY_BACKEND, nearest->backend), key_get(item)->name,
                  setting ? text_format(arena, " (%s)", origin_text(arena, &setting->origin)) : "",
                  enforced->gap);
        vec_push(arena, &flags, text_format(arena, "--waive %s", key_get(item)->name));
        by_preset &= ci_waives(item, setting);
    }
    return fail(error, "to run all the same, pass %s%s; `sbx doctor` shows how to get the rest",
                by_preset ? "-p ci, or " : "", text_join(arena, &flags, " "));
}

/* Leaves the best plan there is, or one with no arena. False is for bad input. */
static bool find_best(struct choice *choice, struct plan *best, struct error *error)
{
    int64_t named = policy_number(choice->policy, KEY_BACKEND);
    *best = (struct plan){0};
    for (enum backend_id id = 0; id <= BACKEND_NONE; id++) {
        if (named == BACKEND_AUTO ? id == BACKEND_AUTO || id == BACKEND_NONE : id != named)
            continue;
        const char *cause = choice->machine->broken[id];
        if (!cause && id <= BACKEND_BWRAP)
            cause = choice->diagnosis.cause;
        if (cause) {
            /* Another system's back ends are no news. */
            if (named != BACKEND_AUTO || !choice->machine->foreign[id])
                choice->broken[id] = cause;
            continue;
        }
        struct plan candidate;
        if (!plan_make(choice->arena, choice->policy, choice->request, choice->machine, id,
                       &candidate, error)) {
            best->arena = NULL;
            return false;
        }
        if (id == BACKEND_BWRAP && !(candidate.helper = find_bwrap(&candidate))) {
            if (!best->arena)
                choice->broken[id] = no_bwrap;
            continue;
        }
        if (is_better(&candidate, best))
            *best = candidate;
        if (count_gaps(best, false) + count_gaps(best, true) == 0)
            break;
    }
    return true;
}

bool plan_choose(struct arena *arena, const struct policy *policy,
                 const struct plan_request *request, const struct machine *machine,
                 struct plan *plan, struct error *error)
{
    struct choice choice = {
        .arena = arena, .policy = policy, .request = request, .machine = machine};
    if (!find_best(&choice, plan, error))
        return false;
    if (plan->arena && count_gaps(plan, false) == 0)
        return true;

    /* The nearest miss may be a back end that was never launched. A waiver for it would lead only
     * to another refusal, if it cannot start. */
    if (choice.broken[BACKEND_NATIVE] || choice.broken[BACKEND_BWRAP] ||
        (plan->arena && has_mount_namespace(plan)))
        choice.diagnosis = diagnose_namespaces(arena);
    return (!choice.diagnosis.cause || find_best(&choice, plan, error)) &&
           refuse(&choice, plan, error);
}
