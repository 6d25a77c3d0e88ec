/* sbx explain: plans a run, and prints the plan instead. */
#include "cmd/verbs.h"

#include "backend/backend.h"
#include "features/packages/package_cache.h"
#include "plan/trust.h"
#include "policy/value.h"
#include "run/run.h"

enum format {
    FORMAT_TEXT,
    FORMAT_INI,
    FORMAT_JSON,
    FORMAT_BACKEND /* this and later values print the named back end's shell command */
};

static bool read_format(struct arena *arena, const char *word, enum format *format,
                        struct error *error)
{
    strings names = text_split(arena, arguments_option(OPTION_FORMAT)->placeholder, "|");
    for (*format = 0; word && *format < names.count && !text_same_word(names.items[*format], word);)
        ++*format;
    return *format < names.count ||
           fail(error, "--format: \"%s\" is not one of %s%s", word, text_join(arena, &names, ", "),
                value_suggestion(arena, word, &names));
}

/* A policy that this machine cannot enforce is still explained, with its gaps. */
static bool plan_for(struct arena *arena, const struct policy *policy,
                     const struct plan_request *request, enum format format,
                     const struct backend *printer, struct machine *machine, struct plan *plan,
                     struct error *error)
{
    const struct backend *backend = printer ? printer : backend_preferred(policy);
    struct error refusal = {0};
    if (format == FORMAT_TEXT || format == FORMAT_JSON) {
        probe_machine(arena, backend_find(policy_get(policy, KEY_BACKEND)->text), machine);
        if (backend_choose(arena, policy, request, machine, plan, &refusal))
            return true;
        if (plan->arena)
            backend = plan->backend;
    }
    if (!plan_make(arena, policy, request, machine, backend, plan, error))
        return false;
    if (refusal.count > 0) {
        say("a run would be refused:");
        error_print(&refusal);
    }
    return true;
}

bool explain(struct arena *arena, const struct arguments *arguments, bool dry_run,
             struct error *error)
{
    struct run_options options;
    struct policy_layers layers;
    struct policy policy;
    struct plan plan;
    struct machine machine = machine_here();
    enum format format = FORMAT_TEXT;
    if (!read_format(arena, arguments->values[OPTION_FORMAT], &format, error) ||
        !arguments_for_run(arena, arguments, &options, error) ||
        !trust_load(arena, &arguments->request, false, &layers, &policy, error))
        return false;

    const struct backend *printer =
        format >= FORMAT_BACKEND ? backend_find(arguments->values[OPTION_FORMAT]) : NULL;
    bool command = dry_run || arguments->values[OPTION_SHELL] || printer;
    strings paths = command ? (strings){0} : arguments->words;
    struct plan_request request = {.argv = command ? options.argv : (strings){0},
                                   .lists_changes = options.changes != LIST_NOTHING,
                                   .artifacts = options.artifacts};
    if (paths.count > 0 && format == FORMAT_INI)
        return fail(error, "--format ini prints the whole policy, and takes no paths");
    struct outcome lookup = {0};
    options.argv = request.argv;
    const struct policy *provided = packages_provide(arena, NULL, &policy, &options, &lookup);
    if (!provided)
        return fail_with(error, NULL, &lookup.error);
    if (printer && dependency_first_missing(provided))
        setting_error(error, dependency_first_missing(provided),
                      "explain fetches and unpacks nothing; run the command once first");
    if (error->count > 0 ||
        !plan_for(arena, provided, &request, format, printer, &machine, &plan, error))
        return false;

    if (format == FORMAT_JSON)
        explain_json(&plan, &paths);
    else if (printer)
        explain_print(arena, printer->shell_command(&plan));
    else if (format == FORMAT_INI)
        return explain_ini(&plan, error);
    else if (paths.count > 0)
        explain_paths(&plan, &paths);
    else
        explain_text(&plan);
    return true;
}

static bool explain_main(struct arena *arena, const struct arguments *arguments,
                         struct error *error)
{
    return explain(arena, arguments, false, error);
}

const struct parsed_verb verb_explain = {
    {"explain", NULL, "[OPTION...] [PATH...]", "show the resolved policy; run nothing"},
    .act = explain_main,
    .takes_policy = true};
