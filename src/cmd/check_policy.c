/* sbx check: validates policy files, and runs nothing. A need for trust is only a notice. */
#include "backend/backend.h"
#include "cmd/verbs.h"
#include "plan/plan.h"
#include "plan/trust.h"

#include <unistd.h>

/* `steps` receives the names of the policy's steps, unless it is NULL. */
static bool check_step(struct arena *arena, const char *file, const char *step, strings *steps,
                       struct error *error)
{
    struct policy_request request = {.ignore_variables = true, .step = step};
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
    if (steps)
        *steps = layers.steps;
    vec_each (read, &layers.files)
        if (steps && steps->count > 0 && read->is_stream)
            return fail(error, "%s can be read only once; choose one of its steps with --step",
                        read->path);
    return plan_make(arena, &policy, &nothing, &machine, backends[0], &plan, error);
}

/* Only a file named sbx.ini can be discovered, so no other needs trust. Returns whether it printed
 * a notice. */
static bool note_trust(struct arena *arena, const char *file, const char *step)
{
    struct policy_request request = {.ignore_variables = true, .step = step};
    struct policy_layers layers = {0};
    struct policy policy;
    struct error refusal = {0};
    if (file) {
        if (!text_equal(path_name(file), "sbx.ini") || !layers_locate(arena, &layers, &refusal))
            return false;
        const char *directory = path_parent(arena, path_join(arena, layers.cwd, file));
        request.checked_in = path_join(arena, path_resolve(arena, "/", directory).path, "sbx.ini");
    }
    if (trust_load(arena, &request, false, &layers, &policy, &refusal))
        return false;
    error_print(&refusal);
    return true;
}

/* Checks the step that --step names, or else the policy with no step and then with each. */
static bool check_file(struct arena *arena, const char *file, const struct arguments *arguments)
{
    const char *only = arguments->verb_values[0];
    strings steps = {0};
    struct error error = {0};
    if (!check_step(arena, file, only, only ? NULL : &steps, &error)) {
        error_print(&error);
        return false;
    }
    bool noted = arguments->values[OPTION_QUIET] || note_trust(arena, file, only);
    bool valid = true;
    vec_each (step, &steps) {
        struct error cause = {0};
        if (!check_step(arena, file, *step, NULL, &cause))
            valid = fail_with(&error, text_format(arena, "step %s", *step), &cause);
        else if (!noted)
            note_trust(arena, file, *step);
    }
    error_print(&error);
    return valid;
}

static bool check_main(struct arena *arena, const struct arguments *arguments, struct error *error)
{
    (void)error;
    bool all_valid = arguments->words.count > 0 || check_file(arena, NULL, arguments);
    vec_each (file, &arguments->words)
        all_valid &= check_file(arena, *file, arguments);
    return all_valid;
}

static const struct run_option own[] = {
    {"step", 0, "NAME", "check only this step"},
    {0},
};

const struct parsed_verb verb_check = {
    {"check", NULL, "[--step NAME] [FILE...]", "validate policy files"},
    .act = check_main,
    .options = own};
