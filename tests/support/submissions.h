/* One table of contestants' programs, with the limits to run each under and what must come of it.
 * It is data, so that every way of starting a run can be held to the same verdicts. The programs
 * are in tests/submissions/, and make builds them. */
#pragma once

#include "support/harness.h"

enum language {
    LANGUAGE_C = 1 << 0,
    LANGUAGE_CPP = 1 << 1,
    LANGUAGE_PYTHON = 1 << 2,
    LANGUAGE_JAVA = 1 << 3,
    LANGUAGE_NODE = 1 << 4,
};

struct outcome {
    const char *verdict;
    int exit_code;      /* for the verdict `exit` */
    int signal;         /* for the verdict `signal` */
    const char *output; /* all of standard output, or NULL for anything */
    const char *hit;    /* a limit that must be in limits_hit, or NULL */
    int least_peak_mib;
};

struct submission {
    const char *name;    /* such as "java/spin" */
    const char *add_on;  /* the preset that goes after `judge`, or NULL */
    const char *file;    /* the one file that it needs, in the current directory */
    const char *command; /* words with a space between them; none needs quotes */
    const char *input;   /* the absolute path of its standard input */
    int cpu_ms, wall_ms; /* scaled by slowdown() */
    int memory_mib, tmp_mib, output_mib;
    struct outcome expected;
};

/* Puts a language's program in the current directory, makes the inputs, and returns its rows,
 * which end with a NULL name and last until the next call. Skips the test if the language is not
 * installed. */
const struct submission *submissions_prepare(enum language language);

/* The options and the command for sbx's own command line. */
const char *submission_arguments(const struct submission *submission);

/* What is wrong with a report and the output that came with it, or NULL. */
const char *submission_fault(const struct submission *submission, const json_t *report,
                             const char *output);

/* How many times to run the table: $TEST_REPEAT, or 1. */
int submissions_repeats(void);

/* If $TEST_BUSY is set, keeps every core busy until the test ends. */
void submissions_load_machine(void);

/* Returns $TEST_CGROUP, a cgroup v2 directory that is the tests' own, or skips the test. */
const char *need_cgroup(void);
