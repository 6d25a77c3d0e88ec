/* The one check that keeps an output file from destroying something that the run reads. Every verb
 * makes it before it opens the output. Runs in the supervisor, and changes nothing. */
#pragma once

#include "policy/policy.h"

struct run_options;

/* Each pair of lists runs in step. All are plain strings, so that a session can send them. */
struct run_inputs {
    strings files; /* host paths */
    strings roles; /* what each is, for messages */

    /* Where a program can be found. */
    strings search;        /* directories on the PATH */
    strings workdirs;      /* inside the sandbox */
    strings mount_sources; /* host paths that are shown... */
    strings mount_places;  /* ...at these places */
};

void overwrite_add_file(struct arena *arena, struct run_inputs *inputs, const char *path,
                        const char *role);

/* Adds what the layers name. `policy` is NULL if they could not all be loaded. */
void overwrite_add_policy(struct arena *arena, struct run_inputs *inputs,
                          const struct policy_layers *layers, const struct policy *policy);

/* Fails if the file `name`, given by `option`, is an input of the policy or of `options`, or their
 * report. Files are compared by inode, so no link or other spelling gets past. */
bool overwrite_check(struct arena *arena, const struct policy_layers *layers,
                     const struct policy *policy, const struct run_options *options,
                     const char *option, const char *name, struct error *error);
