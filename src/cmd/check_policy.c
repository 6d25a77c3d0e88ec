/* sbx check: validates policy files, and runs nothing. A need for trust is only a notice. */
#include "backend/backend.h"
#include "cmd/verbs.h"
#include "plan/plan.h"
#include "plan/trust.h"

#include <unistd.h>

static bool check(struct arena *arena, const char *file, struct error *error)
{
    struct policy_request request = {.ignore_variables = true};
    struct plan_request nothing = {0};
    struct machine machine = machine_here();
    struct policy_layers layers;
    struct policy policy;
    struct plan plan;
    if (file && access(file, F_OK) < 0)
        return fail_errno(error, "cannot read %s", file);
    if (file)
        vec_push(arena, &request.policies,
                 file[0] == '/' ? file : text_format(arena, "./%s", file));
    if (!trust_load(arena, &request, true, &layers, &policy, error))
        return false;
    if (!file && layers.discovered.count == 0)
        return fail(error, "there is no sbx.ini here; name a file, or write one with `sbx init`");
    return plan_make(arena, &policy, &nothing, &machine, backends[0], &plan, error);
}

/* Only a file named sbx.ini can be discovered, so no other needs trust. */
static void note_trust(struct arena *arena, const char *file)
{
    struct policy_request request = {.ignore_variables = true};
    struct policy_layers layers = {0};
    struct policy policy;
    struct error refusal = {0};
    if (file) {
        if (!text_equal(path_name(file), "sbx.ini") || !layers_locate(arena, &layers, &refusal))
            return;
        const char *directory = path_parent(arena, path_join(arena, layers.cwd, file));
        request.checked_in = path_join(arena, path_resolve(arena, "/", directory).path, "sbx.ini");
    }
    if (!trust_load(arena, &request, false, &layers, &policy, &refusal))
        error_print(&refusal);
}

static bool check_main(struct arena *arena, const struct arguments *arguments, struct error *error)
{
    bool all_valid = true;
    for (size_t i = 0; i == 0 || i < arguments->words.count; i++) {
        const char *file = arguments->words.count ? arguments->words.items[i] : NULL;
        bool valid = check(arena, file, error);
        error_print(error);
        *error = (struct error){0};
        if (valid && !arguments->values[OPTION_QUIET])
            note_trust(arena, file);
        all_valid &= valid;
    }
    return all_valid;
}

const struct parsed_verb verb_check = {{"check", NULL, "[FILE...]", "validate policy files"},
                                       .act = check_main};
