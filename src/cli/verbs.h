/* The verbs. Each gets the arguments from its own name on, and returns sbx's exit status. */
#pragma once

#include "cli/arguments.h"

struct verb {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *usage;
    const char *help;
};

/* Ends in one with no name. */
const struct verb *verbs_all(void);
const struct verb *verbs_find(const char *name);

int verb_run(int argc, char **argv);
int verb_run_unnamed(int argc, char **argv); /* `sbx [OPTION...] -- COMMAND` */
int verb_explain(int argc, char **argv);
int verb_check(int argc, char **argv);
int verb_trust(int argc, char **argv);

/* explain, for arguments that are already read. With `dry_run`, the words are a command. */
int explain(struct arena *arena, const struct arguments *arguments, bool dry_run);

/* Prints help for a verb, with its own options and, if `shared`, the others. */
int help_print(const char *name, const struct run_option *own, bool shared);

/* For verbs that take no policy: refuses the shared options. Returns -1 to go on, or a status. */
int verbs_read_plain(struct arena *arena, int argc, char **argv, const struct run_option *own,
                     struct arguments *arguments);

/* Prints the error and returns sbx's failure status. */
int verbs_refuse(const struct error *error);

/* Flushes standard output, and returns 0 or sbx's failure status. */
int verbs_finish(void);
