/* The options that the verbs share. Parsed in sbx's first process, trusting nothing in the text. */
#pragma once

#include "policy/layers.h"
#include "run/options.h"

enum option_id {
    OPTION_POLICY,
    OPTION_STEP,
    OPTION_SHELL,
    OPTION_STDIN,
    OPTION_STDOUT,
    OPTION_STDERR,
    OPTION_REPORT,
    OPTION_REPORT_FD,
    OPTION_SUMMARY,
    OPTION_CAPTURE,
    OPTION_CHANGES,
    OPTION_ALL_CHANGES,
    OPTION_ARTIFACTS,
    OPTION_EXPLAIN_DENIALS,
    OPTION_AUDIT,
    OPTION_FAIL_ON_DENIAL,
    OPTION_ANNOTATE,
    OPTION_GITHUB_OUTPUT,
    OPTION_KEEP_FD,
    OPTION_ASK,
    OPTION_DRY_RUN,
    OPTION_FORMAT,
    OPTION_QUIET,
    OPTION_VERBOSE,
    OPTION_HELP,
    OPTION_COUNT,
};

/* An option that is not a policy key. */
struct run_option {
    const char *name;
    char letter;
    const char *placeholder; /* NULL if it takes no value */
    const char *help;
};

const struct run_option *arguments_option(enum option_id id);

enum {
    MAX_VERB_OPTIONS = 8
};

struct arguments {
    struct policy_request request;
    const char *values[OPTION_COUNT];          /* the last given; "" for a switch that is on */
    const char *verb_values[MAX_VERB_OPTIONS]; /* likewise, for the verb's own options */
    VEC(int) kept_fds;
    strings github_outputs;
    strings words;  /* after the options */
    bool separated; /* by "--" */
};

/* Reads what follows a verb; argv[0] is skipped. `own` is the verb's own options, ending in one
 * with no name, or NULL. With `mixed`, options may follow words. It reads on past an error. */
bool arguments_parse(struct arena *arena, int argc, char **argv, const struct run_option *own,
                     bool mixed, struct arguments *arguments, struct error *error);

/* The command and the options of one run, apart from its report. */
bool arguments_for_run(struct arena *arena, const struct arguments *arguments,
                       struct run_options *options, struct error *error);

/* Reads a whole number from `least` to `most`. */
bool arguments_number(const char *option, const char *text, int least, int most, int *number,
                      struct error *error);

/* Adds the descriptor that `text` names to `kept_fds`, once. */
void arguments_keep_fd(struct arena *arena, struct arguments *arguments, const char *option,
                       const char *text, struct error *error);
