/* The verbs. Each gets the arguments from its own name on, and returns sbx's exit status. */
#pragma once

#include "cmd/arguments.h"

struct verb {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *usage;
    const char *help;
};

extern const struct verb verb_run, verb_explain, verb_check, verb_init, verb_cache, verb_trust,
    verb_doctor;

/* Here and below, `verbs` is the table of cmd/verb_table.h. */
const struct verb *verbs_find(const struct verb *const *verbs, const char *name);

/* `sbx [OPTION...] -- COMMAND` */
int verb_run_unnamed(const struct verb *const *verbs, int argc, char **argv);

/* explain, for arguments that are already read. With `dry_run`, the words are a command. */
int explain(struct arena *arena, const struct arguments *arguments, bool dry_run);

/* Prints help for a verb, with its own options and, if `shared`, the others. */
int help_print(const struct verb *verb, const struct run_option *own, bool shared);
int help_print_all(const struct verb *const *verbs);

/* For verbs that take no policy: refuses the shared options. Returns -1 to go on, or a status. */
int verbs_read_plain(struct arena *arena, const struct verb *verb, int argc, char **argv,
                     const struct run_option *own, struct arguments *arguments);

/* Prints the error and returns sbx's failure status. */
int verbs_refuse(const struct error *error);

/* Flushes standard output, and returns 0 or sbx's failure status. */
int verbs_finish(void);
