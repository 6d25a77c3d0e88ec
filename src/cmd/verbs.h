/* The verbs. Each gets the arguments from its own name on, and returns sbx's exit status. */
#pragma once

#include "cmd/arguments.h"
#include "plan/plan.h"
#include "run/report.h"

struct verb {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *usage;
    const char *help;
};

/* A verb whose options may follow its other words. Its `main` is NULL: verbs_run reads the command
 * line, answers --help, and calls `act`. That returns false for sbx's failure status. */
struct parsed_verb {
    struct verb verb;
    bool (*act)(struct arena *arena, const struct arguments *arguments, struct error *error);
    const struct run_option *options; /* its own, or NULL */
    bool takes_policy;                /* otherwise -q is the only shared option that it accepts */
};

extern const struct verb verb_run, verb_eval, verb_mcp, verb_learn;
extern const struct parsed_verb verb_explain, verb_check, verb_init, verb_cache, verb_completion,
    verb_trust, verb_doctor, verb_batch;

/* These take another tool's command line, and return that tool's exit status. */
int verb_isolate(int argc, char **argv);
int verb_libsandbox(int argc, char **argv);

int verbs_run(const struct verb *verb, int argc, char **argv);

/* Here and below, `verbs` is verb_table. */
const struct verb *verbs_find(const struct verb *const *verbs, const char *name);

/* `sbx [run] [OPTION...] -- COMMAND`. `verbs` is NULL after the word `run`, where the command
 * cannot be a mistyped verb. */
int verb_run_command(const struct verb *const *verbs, int argc, char **argv);

/* sbx explain, for parsed arguments. With `dry_run`, the words are a command. */
bool explain(struct arena *arena, const struct arguments *arguments, bool dry_run,
             struct error *error);

/* Prints a notice for each argument /dev/fd/N that the command will not inherit. `can_keep` says
 * whether the verb has --keep-fd. */
void note_closed_descriptors(struct arena *arena, const struct run_options *options, bool can_keep);

/* Prints help for a verb, with its own options and, if `shared`, the others. */
int help_print(const struct verb *verb, const struct run_option *own, bool shared);
int help_print_all(const struct verb *const *verbs);

/* Prints the error and returns sbx's failure status. */
int verbs_fail(const struct error *error);

/* Flushes standard output, and returns 0 or sbx's failure status. */
int verbs_finish(void);

/* The forms in which explain prints a plan. None shows the value of an inherited variable. */
void explain_text(const struct plan *plan);
void explain_json(const struct plan *plan, const strings *paths);
void explain_paths(const struct plan *plan, const strings *paths);
bool explain_ini(const struct plan *plan, struct error *error);

/* Prints a policy or a script as it is, or for a terminal with invisible characters escaped. */
void explain_print(struct arena *arena, const char *text);

/* Opens the report that the arguments ask for, if any, and tells `options` of it. `policy` may be
 * NULL. */
bool report_open_requested(struct arena *arena, const struct arguments *arguments,
                           const struct policy_layers *layers, const struct policy *policy,
                           struct run_options *options, struct report_file *report,
                           struct error *error);

/* Prints the final messages, writes the report, and returns the exit status. */
int report_and_exit_status(struct arena *arena, const struct arguments *arguments,
                           const struct outcome *outcome, struct report_file *report);

/* All verbs, in the order of the help. Ends in NULL. */
extern const struct verb *const verb_table[];

/* Prints the outcome's refusals, and the policy lines that would allow them. */
void print_refusals(const struct outcome *outcome);
