/* What `sbx run` does for a CI runner before and after the command. Runs in the supervisor, and
 * trusts nothing that the command wrote. */
#pragma once

#include "cmd/arguments.h"
#include "policy/policy.h"

/* A zeroed one asks for nothing. */
struct ci_job {
    const char *directory; /* of the private environment files, or NULL */
    strings variables;     /* that name a file there */
    const char *token;     /* that resumes workflow commands; NULL without --annotate */
    int channel;           /* the descriptor that workflow commands are written to */
};

/* Under the preset `ci`, shows the step's script and makes private environment files, by adding a
 * layer to the policy. */
bool ci_job_prepare(struct arena *arena, const struct arguments *arguments,
                    struct policy_layers *layers, struct policy *policy, struct ci_job *job,
                    struct error *error);

/* Creates the private files, and adds to `added` the settings that point the command at them. */
bool github_files_create(struct arena *arena, const struct policy *policy, const strings *outputs,
                         struct ci_job *job, struct policy_request *added, struct error *error);

/* Forwards the named outputs, adds a notice of what else was written, and removes the files. */
void github_files_finish(struct arena *arena, const struct ci_job *job, const strings *outputs,
                         struct outcome *outcome);

/* Adds text to the runner's own file that `variable` names. */
bool github_file_append(const char *variable, struct buffer text, struct error *error);

/* With --annotate, tells the runner to ignore workflow commands from here on. `will_run` is false
 * if there is already an error. */
bool github_annotations_begin(struct arena *arena, const struct arguments *arguments, bool will_run,
                              struct run_options *options, struct ci_job *job, struct error *error);

/* Resumes workflow commands, and writes the annotations and the step summary. */
void github_annotations_finish(struct arena *arena, const struct ci_job *job,
                               const struct arguments *arguments, const struct outcome *outcome);
