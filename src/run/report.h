/* Renders an outcome: as the JSON report of sbx-report(5), and as lines for a person. */
#pragma once

#include "run/options.h"
#include "run/outcome.h"

#include <jansson.h>

json_t *report_json(struct arena *arena, const struct outcome *outcome);

const char *report_verdict_name(enum verdict verdict);

/* The verdict, the times and the peak memory. */
const char *report_summary(struct arena *arena, const struct outcome *outcome);

/* The programs run, the hosts reached and the refusals; nothing unless the run was audited. */
strings report_audit_summary(struct arena *arena, const struct outcome *outcome);

/* A size, rounded for a person: "1.5M". */
const char *report_size(struct arena *arena, int64_t bytes);

/* "2026-01-02T03:04:05.678Z", from nanoseconds since the epoch. */
json_t *report_time(nanos time);

/* Where a report goes. It is opened before the run, so that a bad name runs nothing and so that the
 * plan can protect it. */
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
