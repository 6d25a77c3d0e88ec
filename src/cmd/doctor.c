/* sbx doctor: prints the results of doctor_linux.c or doctor_darwin.c, and their effect. */
#include "cmd/doctor.h"

#include "base/json.h"
#include "cmd/verbs.h"
#include "plan/plan.h"
#include "run/run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct run_option own[] = {
    {"json", 0, NULL, "print one JSON object instead of a table"},
    {0},
};

static const char *const health_words[] = {
    [HEALTH_WORKS] = "ok", [HEALTH_MISSING] = "missing", [HEALTH_NOT_TRIED] = "not tried"};

/* How the default policy would fare in the current directory. */
struct default_run {
    const char *backend; /* the best there is, or NULL */
    strings gaps;
};

void doctor_note(struct checkup *checkup, const char *name, const char *use, const char *cause,
                 const char *fix)
{
    /* A launch's error may end with the fix, which has a line of its own here. */
    const char *repeated =
        cause && fix ? strstr(cause, text_format(checkup->arena, "; %s", fix)) : NULL;
    if (repeated)
        cause = text_slice(checkup->arena, cause, (size_t)(repeated - cause));
    vec_push(checkup->arena, &checkup->findings,
             cause ? (struct finding){name, HEALTH_MISSING, cause, fix}
                   : (struct finding){name, HEALTH_WORKS, use, NULL});
}

bool doctor_try_backend(struct checkup *checkup, const struct backend *backend, bool has_namespaces)
{
    struct machine machine = checkup->machine;
    struct backend_health health = {.fix = backend->fix};
    if (backend->diagnose)
        health = backend->diagnose(checkup->arena, &machine);
    bool works = probe_machine(checkup->arena, backend, &machine);
    /* A failure of an external program such as bwrap says nothing about the kernel's features. */
    if (backend->own_mounts)
        checkup->machine = machine;
    checkup->machine.broken[backend->id] = machine.broken[backend->id];
    doctor_note(
        checkup, backend->name,
        text_format(checkup->arena, "the back end starts%s", health.detail ? health.detail : ""),
        health.cause ? health.cause : backend_broken(backend, &machine),
        health.cause || has_namespaces || !backend->mounts ? health.fix
                                                           : "fix what is missing above");
    return works;
}

static bool plan_default_run(const struct checkup *checkup, struct default_run *default_run,
                             struct error *error)
{
    struct arena *arena = checkup->arena;
    struct policy_request request = {.ignore_variables = true};
    struct plan_request nothing = {0};
    struct error refusal = {0};
    struct policy_layers layers;
    struct policy policy;
    struct plan plan;
    vec_push(arena, &request.overrides, (struct override){KEY_DISCOVER, "no", "doctor"});
    if (!layers_load(arena, &request, &layers, error))
        return false;
    policy_merge(arena, &layers, 0, 0, &policy);
    if (!backend_choose(arena, &policy, &nothing, &checkup->machine, &plan, &refusal) &&
        !plan.arena)
        return true;
    default_run->backend = plan.backend->name;
    for (enum key_id item = 0; item < ITEM_COUNT; item++)
        if (plan.enforced[item].gap)
            vec_push(arena, &default_run->gaps, key_get(item)->name);
    return true;
}

static void print_table(const struct checkup *checkup, const struct default_run *default_run)
{
    struct arena *arena = checkup->arena;
    vec_each (finding, &checkup->findings) {
        printf("%-17s %-10s %s\n", finding->name, health_words[finding->health],
               text_printable(arena, finding->detail));
        if (finding->fix)
            printf("%-17s %-10s %s\n", "", "fix:", text_printable(arena, finding->fix));
    }
    if (!default_run->backend)
        puts("\nNo back end can run the default policy here.");
    else if (default_run->gaps.count == 0)
        printf("\nThe %s back end enforces all of the default policy here.\n",
               default_run->backend);
    else
        printf("\nThe %s back end enforces the default policy here, except for:\n  %s\n"
               "A run is refused unless these are waived, with -p ci or --waive.\n",
               default_run->backend, text_join(arena, &default_run->gaps, ", "));
}

static void print_json(const struct checkup *checkup, const struct default_run *default_run)
{
    json_t *checks = json_object();
    vec_each (finding, &checkup->findings)
        json_object_set_new(checks, finding->name,
                            json_pack("{ss so so}", "status", health_words[finding->health],
                                      "detail", json_text(finding->detail), "fix",
                                      json_text(finding->fix)));
    json_auto_t *document =
        json_pack("{si so so so}", "version", 1, "backend", json_text(default_run->backend),
                  "unenforced", json_texts(&default_run->gaps), "checks", checks);
    fputs(json_line(checkup->arena, document), stdout);
}

static bool doctor_main(struct arena *arena, const struct arguments *arguments, struct error *error)
{
    if (arguments->words.count > 0)
        return fail(error, "doctor takes no argument such as \"%s\"; its one option is --json",
                    arguments->words.items[0]);
    struct checkup checkup = {.arena = arena, .machine = machine_here()};
    struct default_run default_run = {0};
    doctor_examine(&checkup);
    if (!plan_default_run(&checkup, &default_run, error))
        return false;
    (arguments->verb_values[0] ? print_json : print_table)(&checkup, &default_run);
    if (!default_run.backend)
        exit(verbs_finish() ? EXIT_SBX_FAILED : EXIT_FAILURE);
    return true;
}

const struct parsed_verb verb_doctor = {
    {"doctor", NULL, "[--json]", "show what this machine can enforce"},
    .act = doctor_main,
    .options = own};
