/* The report, final messages and exit status of one command. Runs in the supervisor. */
#pragma once

#include "cmd/arguments.h"
#include "run/report_file.h"

/* Opens the report that the arguments ask for, if any, and tells `options` of it. `policy` may be
 * NULL. */
bool front_open_report(struct arena *arena, const struct arguments *arguments,
                       const struct policy_layers *layers, const struct policy *policy,
                       struct run_options *options, struct report_file *report,
                       struct error *error);

/* Prints the final messages, writes the report, and returns the exit status. */
int front_conclude(struct arena *arena, const struct arguments *arguments,
                   const struct outcome *outcome, struct report_file *report);
