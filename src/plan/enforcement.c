/* Records the mechanism or gap of each key and guarantee, and applies waivers. Runs in the
 * supervisor. */
#include "plan/plan.h"

static bool is_users_own(const struct setting *setting)
{
    return setting && setting->origin.kind != FROM_PRESET;
}

void plan_add_gap(struct plan *plan, enum key_id item, const struct setting *setting,
                  const char *cause)
{
    struct enforcement *enforced = &plan->enforced[item];
    if (!enforced->gap || (is_users_own(setting) && !is_users_own(enforced->setting))) {
        enforced->gap = cause;
        enforced->setting = setting;
    }
}

static bool is_asked(const struct plan *plan, enum key_id item)
{
    if (item >= KEY_COUNT)
        return item != GUARANTEE_DROP_ROOT || plan->machine->root_caller;
    const struct setting *setting = policy_get(plan->policy, item);
    return setting && setting->number != UNLIMITED;
}

void plan_add_gap_if_set(struct plan *plan, enum key_id item, const char *cause)
{
    if (!is_asked(plan, item))
        return;
    if (item >= KEY_COUNT)
        plan_add_gap(plan, item, NULL, cause);
    else
        vec_each (setting, &plan->policy->values[item])
            plan_add_gap(plan, item, *setting, cause);
}

/* Whether an item concerns isolation, and not limits, variables or policy loading. */
static bool isolates(enum key_id item)
{
    return item >= KEY_COUNT || item == KEY_HOSTNAME || item == KEY_USER ||
           text_equal(key_get(item)->section, "filesystem") ||
           text_equal(key_get(item)->section, "network") ||
           text_equal(key_get(item)->section, "security");
}

/* Falling back to a read-only home is a gap only if the user, not a preset, set `home`. */
static void note_gap_of_home(struct plan *plan)
{
    const struct setting *home = policy_get(plan->policy, KEY_HOME);
    if (is_users_own(home) && plan->view.home && plan->home.unavailable)
        plan_add_gap(plan, KEY_HOME, home,
                     text_format(plan->arena, "%s, so home is read-only", plan->home.unavailable));
}

static bool is_waived(const struct plan *plan, enum key_id item)
{
    vec_each (waiver, &plan->policy->values[KEY_WAIVE])
        if ((*waiver)->number == item &&
            (is_users_own(*waiver) ||
             (item != KEY_HIDE && !is_users_own(plan->enforced[item].setting))))
            return true;
    /* Whoever writes `secret` counts on the value being unreadable, whatever the back end. */
    return !plan->backend->isolates && isolates(item) && item != KEY_SECRET;
}

const struct mechanism *backend_mechanism(const struct backend *backend, enum key_id item)
{
    static const struct mechanism none = {.gap = "it isolates nothing"};
    static const struct mechanism missing = {.gap = "it has no mechanism for this"};
    for (const struct mechanism *row = backend->mechanisms; row->items; row++)
        for (const enum key_id *listed = row->items; *listed != ITEM_COUNT; listed++)
            if (*listed == item)
                return row;
    return backend->isolates ? &missing : &none;
}

void plan_enforcement(struct plan *plan)
{
    note_gap_of_home(plan);
    bool caches = false;
    vec_each (rule, &plan->view.asked)
        caches |= rule->setting && rule->setting->key == KEY_CACHE;
    if (!caches)
        plan->enforced[KEY_CACHE].mechanism =
            "none: an add-on keeps caches only with a scratch home";

    for (enum key_id item = 0; item < ITEM_COUNT; item++) {
        struct enforcement *enforced = &plan->enforced[item];
        const struct mechanism *mechanism = backend_mechanism(plan->backend, item);
        if (!mechanism->name && !(enforced->unused && plan->backend->isolates))
            plan_add_gap_if_set(plan, item, mechanism->gap);
        if (enforced->gap || !is_asked(plan, item))
            enforced->mechanism = NULL;
        else if (!enforced->mechanism)
            enforced->mechanism = mechanism->name ? mechanism->name : enforced->unused;
        enforced->waived = enforced->gap && is_waived(plan, item);
    }
}
