/* The supervisor's one poll loop, for every back end: init's messages, the caller's signals, the
 * terminal, the output and the features. It trusts init, and nothing from the command. */
#pragma once

#include "backend/backend.h"
#include "run/feature.h"
#include "run/seccomp_notify.h"
#include "run/streams.h"

struct active_feature {
    const struct feature *hooks;
    void *state;
    size_t first_fd; /* in the current poll */
};

struct supervisor {
    struct arena *arena;
    const struct run_options *options;
    const struct feature *const *features; /* ends with NULL; may be NULL */
    const struct policy_layers *layers;
    strings writable_dirs; /* see plan/writable_dirs.h */
    struct streams *streams;
    struct outcome *outcome;
    struct report_file *audit_file; /* see audit_file.h; needed only if an audit is wanted */
    int signals;
    nanos began;

    /* Both are NULL for a command of a session, which was planned when it was opened. */
    const struct policy *policy;
    const struct plan *plan;
    struct plan_summary *summary;
    struct spec *spec; /* a copy of the plan's, which gains its descriptors before the launch */

    struct launch launch;
    VEC(struct active_feature) active;
    notify_subscribers subscribers;
    int scratch; /* the tmpfs that holds the overlays' layers, or -1 */

    bool started;
    bool ended;      /* init has sent its last message, or died */
    bool reported;   /* that message was MESSAGE_ENDED */
    bool suspending; /* sbx has asked the command to stop */
    bool output_cut;
    bool relay_paused;      /* see supervisor_pause_relay */
    strings held_notices;   /* of that time */
    int deferred_stop;      /* the signal that stopped the command meanwhile, or 0 */
    VEC(int) still_written; /* in a session, outputs that the command's processes keep open */
    nanos backstop;         /* when to kill an init that has not ended the run itself */
};

/* Blocks the signals that a run handles, and returns the descriptor that they come on, or -1. */
int supervisor_watch_signals(void);

/* Whether a signal from that descriptor tells sbx to stop. */
bool supervisor_stops_on(int signo);

/* Returns when the command's processes are dead and their output is delivered, or when set-up has
 * failed: then `launch.fallback_reason` and the outcome's error say why. */
void supervisor_watch(struct supervisor *s);

/* Tells init to signal every process, and to kill them after the grace period. */
void supervisor_end(struct supervisor *s, int signo);

/* Leaves the caller's terminal to a prompt: no input reaches the command, and none of its output or
 * of sbx's notices is shown. Resuming twice does no harm. */
void supervisor_pause_relay(struct supervisor *s);
void supervisor_resume_relay(struct supervisor *s);

/* The state of a feature whose `prepare` has been reached, or NULL. */
void *supervisor_feature_state(const struct supervisor *s, const struct feature *hooks);

/* Prints a notice at once, or after the prompt, unless the run is quiet. */
void supervisor_notify(struct supervisor *s, const char *text);

/* Launches the plan and supervises it to its end. If a kernel feature is missing, it returns why
 * another plan is needed. */
enum fallback_reason attempt_run(struct supervisor supervisor);

/* The first and last parts of that, for a command that a session launches. The first prepares the
 * features and the streams; the second must follow in any case, and completes the outcome. */
bool attempt_prepare(struct supervisor *s);
void attempt_conclude(struct supervisor *s);

/* Tells a verbose caller that a step is done. */
void attempt_trace(const struct supervisor *s, const char *step);
