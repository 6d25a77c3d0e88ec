/* Chooses the back end, and never a weaker one in silence; see plan_choose in plan.h. */
#include "plan/plan.h"

#include <limits.h>
#include <stdlib.h>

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
        if (path && !trees_hold(&plan->view.trees, path) &&
            !trees_hold(&plan->view.trees, path_resolve(plan->arena, "/", path).path))
            return path;
    }
    return NULL;
}

static bool refuse(struct arena *arena, const struct plan *nearest, const char *const broken[],
                   struct error *error)
{
    for (enum backend_id id = 0; id < BACKEND_NONE; id++)
        if (broken[id])
            error_add(error, false, "the %s back end cannot run here: %s",
                      key_word(arena, KEY_BACKEND, id), broken[id]);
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
        by_preset &= item != KEY_HIDE && (!setting || setting->origin.layer == 0);
    }
    return fail(error, "to run all the same, pass %s%s; `sbx doctor` shows how to get the rest",
                by_preset ? "-p ci, or " : "", text_join(arena, &flags, " "));
}

bool plan_choose(struct arena *arena, const struct policy *policy,
                 const struct plan_request *request, const struct machine *machine,
                 struct plan *plan, struct error *error)
{
    int64_t named = policy_number(policy, KEY_BACKEND);
    const char *broken[BACKEND_NONE + 1] = {0};
    *plan = (struct plan){0};
    for (enum backend_id id = 0; id <= BACKEND_NONE; id++) {
        if (named == BACKEND_AUTO ? id == BACKEND_AUTO || id == BACKEND_NONE : id != named)
            continue;
        if (machine->broken[id]) {
            if (named != BACKEND_AUTO || !text_starts(machine->broken[id], "it needs "))
                broken[id] = machine->broken[id];
            continue;
        }
        struct plan candidate;
        if (!plan_make(arena, policy, request, machine, id, &candidate, error)) {
            plan->arena = NULL;
            return false;
        }
        if (id == BACKEND_BWRAP && !(candidate.helper = find_bwrap(&candidate))) {
            if (!plan->arena)
                broken[id] = "bwrap is not on the PATH; install bubblewrap";
            continue;
        }
        if (is_better(&candidate, plan))
            *plan = candidate;
        if (count_gaps(plan, false) + count_gaps(plan, true) == 0)
            break;
    }
    return (plan->arena && count_gaps(plan, false) == 0) || refuse(arena, plan, broken, error);
}
