/* sbx explain: plans a run, and prints the plan instead. */
#include "cmd/explain.h"

#include "backend/bwrap.h"
#include "backend/seatbelt.h"
#include "cmd/verbs.h"
#include "features/packages/store.h"
#include "plan/trust.h"
#include "policy/value.h"
#include "run/probe.h"

#include <stdio.h>

enum format {
    FORMAT_TEXT,
    FORMAT_INI,
    FORMAT_JSON,
    FORMAT_BWRAP,
    FORMAT_SEATBELT,
    FORMATS
};

static bool read_format(struct arena *arena, const char *word, enum format *format,
                        struct error *error)
{
    strings names = text_split(arena, arguments_option(OPTION_FORMAT)->placeholder, "|");
    for (*format = 0; word && *format < FORMATS && !text_same_word(names.items[*format], word);)
        ++*format;
    return *format < FORMATS ||
           fail(error, "--format: \"%s\" is not one of %s%s", word, text_join(arena, &names, ", "),
                value_suggestion(arena, word, &names));
}

/* A policy that this machine cannot enforce is still explained, with its gaps. */
static bool plan_for(struct arena *arena, const struct policy *policy,
                     const struct plan_request *request, enum format format,
                     struct machine *machine, struct plan *plan, struct error *error)
{
    int64_t named = policy_number(policy, KEY_BACKEND);
    enum backend_id backend = format == FORMAT_BWRAP      ? BACKEND_BWRAP
                              : format == FORMAT_SEATBELT ? BACKEND_SEATBELT
                              : named == BACKEND_AUTO     ? BACKEND_NATIVE
                                                          : (enum backend_id)named;
    struct error refusal = {0};
    if (format == FORMAT_TEXT || format == FORMAT_JSON) {
        probe_machine(arena, (enum backend_id)named, machine);
        if (plan_choose(arena, policy, request, machine, plan, &refusal))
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

int explain(struct arena *arena, const struct arguments *arguments, bool dry_run)
{
    struct error error = {0};
    struct run_options options;
    struct policy_layers layers;
    struct policy policy;
    struct plan plan;
    struct machine machine = machine_here();
    enum format format = FORMAT_TEXT;
    if (!read_format(arena, arguments->values[OPTION_FORMAT], &format, &error) ||
        !arguments_for_run(arena, arguments, &options, &error) ||
        !trust_load(arena, &arguments->request, false, &layers, &policy, &error))
        return verbs_refuse(&error);

    bool command = dry_run || arguments->values[OPTION_SHELL] || format >= FORMAT_BWRAP;
    strings paths = command ? (strings){0} : arguments->words;
    struct plan_request request = {.argv = command ? options.argv : (strings){0},
                                   .lists_changes = options.changes != LIST_NOTHING,
                                   .artifacts = options.artifacts};
    if (paths.count > 0 && format == FORMAT_INI)
        error_add(&error, false, "--format ini prints the whole policy, and takes no paths");
    struct outcome lookup = {0};
    options.argv = request.argv;
    const struct policy *supplied = packages_provide(arena, NULL, &policy, &options, &lookup);
    if (!supplied)
        return verbs_refuse(&lookup.error);
    if (format >= FORMAT_BWRAP && dependency_first_missing(supplied))
        setting_error(&error, dependency_first_missing(supplied),
                      "explain fetches and unpacks nothing; run the command once first");
    if (error.count > 0 || !plan_for(arena, supplied, &request, format, &machine, &plan, &error))
        return verbs_refuse(&error);

    if (format == FORMAT_JSON)
        explain_json(&plan, &paths);
    else if (format == FORMAT_BWRAP)
        explain_print(arena, bwrap_shell_command(&plan));
    else if (format == FORMAT_SEATBELT)
        explain_print(arena, seatbelt_shell_command(&plan));
    else if (format == FORMAT_INI && !explain_ini(&plan, &error))
        return verbs_refuse(&error);
    else if (format == FORMAT_TEXT && paths.count > 0)
        explain_paths(&plan, &paths);
    else if (format == FORMAT_TEXT)
        explain_text(&plan);
    return verbs_finish();
}

static int explain_main(int argc, char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    struct arguments arguments;
    struct error error = {0};
    if (!arguments_parse(&arena, argc, argv, NULL, true, &arguments, &error))
        return verbs_refuse(&error);
    return arguments.values[OPTION_HELP] ? help_print(&verb_explain, NULL, true)
                                         : explain(&arena, &arguments, false);
}

const struct verb verb_explain = {"explain", explain_main, "[OPTION...] [PATH...]",
                                  "show the resolved policy; run nothing"};
