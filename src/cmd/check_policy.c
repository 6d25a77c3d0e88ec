/* sbx check: finds what is wrong with policy files, without running anything. That one needs trust
 * is worth a notice, but is nothing wrong.
 */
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

/* Only a file that discovery can find is ever asked for trust. */
static void note_trust(struct arena *arena, const char *file)
{
    struct policy_request request = {.ignore_variables = true};
    struct policy_layers layers = {0};
    struct policy policy;
    struct error refusal = {0};
    if (file &&
        (!text_equal(path_name(file), "sbx.ini") || !layers_locate(arena, &layers, &refusal)))
        return;
    if (file) {
        const char *directory = path_parent(arena, path_join(arena, layers.cwd, file));
        request.checked_in = path_join(arena, path_resolve(arena, "/", directory).path, "sbx.ini");
    }
    if (!trust_load(arena, &request, false, &layers, &policy, &refusal))
        error_print(&refusal);
}

static int check_main(int argc, char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    struct arguments arguments;
    int status = verbs_read_plain(&arena, &verb_check, argc, argv, NULL, &arguments);
    if (status >= 0)
        return status;
    status = 0;
    for (size_t i = 0; i == 0 || i < arguments.words.count; i++) {
        struct error error = {0};
        const char *file = arguments.words.count ? arguments.words.items[i] : NULL;
        if (!check(&arena, file, &error))
            status = verbs_refuse(&error);
        else if (!arguments.values[OPTION_QUIET])
            note_trust(&arena, file);
    }
    return status;
}

const struct verb verb_check = {"check", check_main, "[FILE...]", "validate policy files"};
