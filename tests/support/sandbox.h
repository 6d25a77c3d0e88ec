/* Short forms for the behaviour tests that run real sandboxes or ask sbx about a policy. */
#pragma once

#include "support/harness.h"

/* A suite in which every test needs the native back end. */
#define SANDBOX_SUITE(name) TestSuite(name, .init = sandbox_enter, .fini = harness_leave)

/* A line of script that waits for the last background job to make the file "ready". */
#define UNTIL_READY "\nuntil [ -e ready ]; do kill -0 $! || exit 1; sleep 0.01; done\n"

void sandbox_enter(void);

/* Copies one of tests/programs/ into the project, where a sandbox shows it wherever the build is.
 */
void bring_program(const char *name);

/* The resolved policy as INI without its comments, so that two spellings can be compared. */
const char *policy_of(const char *options);
void same_policy(const char *options, const char *other_options);

/* A field of `explain --format json`, such as "timeout.origin". */
const char *explained(const char *options, const char *key_field);

/* `sbx OPTIONS` exits 125, its message has both parts, and the command does not run. */
void runs_nothing(const char *options, const char *part, const char *other_part);

/* The host's file at `path`, a shell word, holds exactly `text`. */
void holds(const char *path, const char *text);
