/* Where a report goes. It is opened before the run, so that a bad name runs nothing and so that the
 * plan can protect it. Runs in the supervisor. */
#pragma once

#include "run/options.h"

struct report_file {
    int fd;           /* -1 if no report is wanted */
    const char *path; /* real, if it is a regular file that sbx opened */
};

/* Refuses a file that the run reads. `policy` may be NULL, if it could not be loaded. Nothing is
 * emptied yet. */
bool report_file_open(struct arena *arena, const struct policy_layers *layers,
                      const struct policy *policy, const struct run_options *options,
                      const char *option, const char *name, struct report_file *report,
                      struct error *error);

/* Makes `text` the whole of a file, or adds it to a stream. */
bool report_file_write(struct report_file *report, const char *text, struct error *error);
