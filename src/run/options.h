/* The options of one run, which no policy file may set. */
#pragma once

#include "run/fifo.h"
#include "run/input_overwrite_check.h"
#include "run/outcome.h"
#include "sandbox/root_template.h"

struct feature;
struct warm_sandbox;

/* Which of a run's changes to files are listed. */
enum listing {
    LIST_NOTHING,
    LIST_UNIGNORED, /* all but what git ignores */
    LIST_ALL
};

struct run_options {
    strings argv;

    const char *files[3]; /* host files for the standard streams, or NULL */
    int streams[3];       /* where there is no file; -1 drops an output */
    bool capture[OUTPUT_STREAMS];
    strings redirects; /* see struct spec */
    struct compat_options compat;
    int stop_fd; /* a byte on it ends the run as SIGTERM does, but cancels nothing; or 0 */
    /* Gets an enum verdict when the command exits, before its remaining output is copied; or 0.
     * That copy then has no deadline for standard output, so the caller must see that it is read.
     */
    int exit_fd;
    VEC(int) kept_fds;
    struct run_inputs inputs; /* that no output may replace, besides those that the policy names */
    strings writable_dirs;    /* besides the policy's; see plan/writable_dirs.h */
    const char *spool_directory; /* the only place for spools, or NULL; see output_spool.h */
    bool no_spools;              /* write output files through pipes, without a notice */
    bool relays_output;          /* never give the command the caller's own output pipe */
    bool no_terminal;            /* pass terminals like any other device */

    int report_fd;             /* that the command must not reach, or -1 */
    bool report_remade;        /* see struct plan_request */
    const char *overlay_state; /* likewise */
    bool artifacts;
    enum listing changes;
    bool explain_denials;
    struct audit_options audit;
    const char *ask;   /* the value of --ask, or NULL */
    int ask_delegate;  /* for ask_through (ask.h), where another process has the terminal; or 0 */
    bool reaps_later;  /* the caller reaps its children itself, so init need not be waited for */
    bool shared_netns; /* the caller is in an empty network namespace, which may serve `none` */
    struct root_template *root_template; /* NULL unless more runs will follow */
    struct warm_sandbox *warm;           /* to use if it fits, and otherwise to discard; or NULL */

    /* Each may be NULL. */
    const struct feature *own_feature; /* the caller's, whose hooks come first */
    void *own_state;
    const struct fifo_wait *report_wait; /* for a report's file that is a FIFO */
    void (*notify)(const char *text);
    void (*trace)(const char *step, nanos since_start);
};

/* The caller's own streams, and nothing more. */
#define RUN_OPTIONS_USUAL                                                                          \
    {                                                                                              \
        .streams = {0, 1, 2}, .report_fd = -1                                                      \
    }
