/* Opens the file of --audit. Runs in the supervisor, before the run is planned, so that the plan
 * can protect the file. */
#pragma once

#include "run/report.h"

/* Opens `options->audit.file`, and empties it unless it is shared. Without that option, it succeeds
 * and leaves a descriptor of -1. */
bool audit_file_open(struct arena *arena, const struct policy_layers *layers,
                     const struct policy *policy, const struct run_options *options,
                     struct report_file *file, struct error *error);

void audit_file_close(struct report_file *file);
