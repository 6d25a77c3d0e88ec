/* Chooses the back end, and never a weaker one silently; see backend_choose in backend.h. */
#include "backend/backend_list.h"

#include "plan/namespace_diagnosis.h"

struct choice {
    struct arena *arena;
    const struct policy *policy;
    const struct plan_request *request;
    const struct machine *machine;
    struct diagnosis diagnosis;       /* made only for a refusal */
    const char *broken[MAX_BACKENDS]; /* the causes that a refusal would name */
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

/* The names of the back ends that need namespaces and cannot run. */
static strings broken_with_namespaces(const struct choice *choice)
{
    strings names = {0};
    for (size_t id = 0; backends[id]; id++)
        if (choice->broken[id] && backends[id]->mounts)
            vec_push(choice->arena, &names, backends[id]->name);
    return names;
}

/* If namespaces are unavailable, report that one cause rather than each back end's symptom. */
static void name_broken(const struct choice *choice, struct error *error)
{
    const char *const *broken = choice->broken;
    const struct diagnosis *diagnosis = &choice->diagnosis;
    if (diagnosis->cause) {
        strings names = broken_with_namespaces(choice);
        error_add(error, false, "the %s back end%s cannot run here: %s",
                  text_join(choice->arena, &names, " and "), names.count > 1 ? "s" : "",
                  diagnosis->cause);
        error_add(error, false, "to fix that: %s", diagnosis->fix);
    }
    for (size_t id = 0; backends[id]; id++)
        if (broken[id] && !(diagnosis->cause && backends[id]->mounts))
            error_add(error, false, "the %s back end cannot run here: %s", backends[id]->name,
                      broken[id]);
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
        error_add(error, false, "the %s back end cannot enforce %s%s: %s", nearest->backend->name,
                  key_get(item)->name,
                  setting ? text_format(arena, " (%s)", origin_text(arena, &setting->origin)) : "",
                  enforced->gap);
        vec_push(arena, &flags, text_format(arena, "--waive %s", key_get(item)->name));
        by_preset &= ci_waives(item, setting);
    }
    return fail(error, "to run all the same, pass %s%s; `sbx doctor` shows how to get the rest",
                by_preset ? "-p ci, or " : "", text_join(arena, &flags, " "));
}

/* Sets `best` to the best plan, or leaves its arena NULL. Returns false only for bad input. */
static bool find_best(struct choice *choice, struct plan *best, struct error *error)
{
    const struct backend *named = backend_find(policy_get(choice->policy, KEY_BACKEND)->text);
    *best = (struct plan){0};
    for (size_t id = 0; backends[id]; id++) {
        const struct backend *backend = backends[id];
        /* `auto` does not mention the back ends of other systems. */
        if (named ? backend != named
                  : !backend->isolates || !backend->launch || backend->guest_kernel)
            continue;
        const char *cause = backend_broken(backend, choice->machine);
        if (!cause && backend->mounts)
            cause = choice->diagnosis.cause;
        if (cause) {
            choice->broken[id] = cause;
            continue;
        }
        struct plan candidate;
        if (!plan_make(choice->arena, choice->policy, choice->request, choice->machine, backend,
                       &candidate, error)) {
            best->arena = NULL;
            return false;
        }
        if (candidate.unavailable) {
            if (!best->arena)
                choice->broken[id] = candidate.unavailable;
            continue;
        }
        if (is_better(&candidate, best))
            *best = candidate;
        if (count_gaps(best, false) + count_gaps(best, true) == 0)
            break;
    }
    return true;
}

bool backend_choose(struct arena *arena, const struct policy *policy,
                    const struct plan_request *request, const struct machine *machine,
                    struct plan *plan, struct error *error)
{
    struct choice choice = {
        .arena = arena, .policy = policy, .request = request, .machine = machine};
    if (!find_best(&choice, plan, error))
        return false;
    if (plan->arena && count_gaps(plan, false) == 0)
        return true;

    /* The plan with the fewest gaps may be for a back end that was never launched. Check that it
     * can start before suggesting waivers for it. */
    if (broken_with_namespaces(&choice).count > 0 || (plan->arena && plan->backend->mounts))
        choice.diagnosis = diagnose_namespaces(arena);
    return (!choice.diagnosis.cause || find_best(&choice, plan, error)) &&
           refuse(&choice, plan, error);
}
