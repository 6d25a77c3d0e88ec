/* One run, from a policy to an outcome. Every verb that runs a command calls this. */
#pragma once

#include "backend/backend.h"
#include "run/options.h"

/* What lasts from one run to the next in a process. */
struct runner {
    struct machine machine;
    struct arena *arena; /* holds what `machine` has learned */
    int signals;
    const struct feature *const *features; /* ends with NULL; may be NULL */
};

/* From here on, a signal that stops sbx ends the current or the next run as `cancelled`. */
bool runner_open(struct arena *arena, const struct feature *const *features, struct runner *runner,
                 struct error *error);

void run(struct arena *arena, struct runner *runner, const struct policy *policy,
         const struct run_options *options, struct outcome *outcome);

/* Launches an empty sandbox on a back end, or with NULL on each in turn until one works, and
 * records the failures in `machine`. Returns whether one worked. */
bool probe_machine(struct arena *arena, const struct backend *backend, struct machine *machine);

/* Tries a run in a cgroup of its own. */
bool probe_cgroup(struct arena *arena, struct machine *machine, struct error *error);

/* A host program that sbx runs for itself, with no network and nothing writable. */
struct sandboxed_script {
    const char *script; /* for /bin/sh */
    struct buffer input;
    strings shown;                 /* real host paths, read-only; it starts in the first */
    const struct backend *backend; /* or NULL for any that works */
    const char *timeout;           /* as a policy has it, or NULL */
};

/* True if the script exited with 0. */
bool sandboxed_script_run(struct arena *arena, const struct sandboxed_script *call,
                          struct buffer *output, struct error *error);
