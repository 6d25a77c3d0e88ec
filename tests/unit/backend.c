/* src/backend/: the tables of back ends. */
#include "backend/backend.h"
#include "plan/trust.h"
#include "support/harness.h"

SUITE(backend);

static struct plan plan_for(struct arena *arena, const struct backend *backend)
{
    struct policy_request request = {.ignore_variables = true};
    struct policy_layers *layers = arena_alloc(arena, 1, sizeof *layers);
    struct policy *policy = arena_alloc(arena, 1, sizeof *policy);
    struct error error = {0};
    struct plan plan;
    vec_push(arena, &request.overrides, (struct override){KEY_MEMORY, "1G", "test"});
    cr_assert(trust_load(arena, &request, false, layers, policy, &error) &&
                  plan_make(arena, policy, arena_alloc(arena, 1, sizeof *plan.request),
                            arena_alloc(arena, 1, sizeof *plan.machine), backend, &plan, &error),
              "%s", error.text);
    return plan;
}

Test(backend, one_with_an_empty_table_enforces_nothing_and_waives_nothing)
{
    AUTO_ARENA struct arena arena = {0};
    struct backend empty = *backends[0];
    empty.mechanisms = (const struct mechanism[]){{0}};
    struct plan whole = plan_for(&arena, backends[0]);
    struct plan plan = plan_for(&arena, &empty);
    cr_assert_str_eq(whole.enforced[KEY_HIDE].mechanism, "mount");
    for (enum key_id item = 0; item < ITEM_COUNT; item++) {
        cr_assert(!plan.enforced[item].mechanism && !plan.enforced[item].waived);
        cr_assert(!whole.enforced[item].mechanism || plan.enforced[item].gap, "%s",
                  key_get(item)->name);
    }
}

Test(backend, each_that_isolates_has_a_mechanism_or_a_reason_for_every_item)
{
    for (size_t id = 0; backends[id]; id++) {

        cr_assert(backends[id]->id == id && id < MAX_BACKENDS);
        for (enum key_id item = 0; backends[id]->isolates && item < ITEM_COUNT; item++)
            cr_assert_not_null(backend_mechanism(backends[id], item)->items, "%s: %s",
                               backends[id]->name, key_get(item)->name);
    }
}
