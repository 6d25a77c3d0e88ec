/* sbx check: finds what is wrong with policy files, without running anything or asking for trust.
 */
#include "cli/verbs.h"
#include "plan/plan.h"
#include "plan/trust.h"

#include <unistd.h>

static bool check(struct arena *arena, const char *file, struct error *error)
{
    struct policy_request request = {.ignore_variables = true};
    struct plan_request nothing = {0};
    struct machine machine = machine_here();
    struct layers layers;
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
    return plan_make(arena, &policy, &nothing, &machine, BACKEND_NATIVE, &plan, error);
}

int verb_check(int argc, char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    struct arguments arguments;
    int status = verbs_read_plain(&arena, argc, argv, NULL, &arguments);
    if (status >= 0)
        return status;
    status = 0;
    for (size_t i = 0; i == 0 || i < arguments.words.count; i++) {
        struct error error = {0};
        if (!check(&arena, arguments.words.count ? arguments.words.items[i] : NULL, &error))
            status = verbs_refuse(&error);
    }
    return status;
}
