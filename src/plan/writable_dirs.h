/* The host directories that an earlier run may have written to. A symbolic link in one of them is
 * never followed to a target outside it. Runs in the supervisor. */
#pragma once

#include "base/path.h"
#include "policy/policy.h"

/* Whether a directory is too wide to be a project: / or another system directory, the home
 * directory, or one above it. */
bool project_is_too_wide(struct arena *arena, const struct policy_layers *layers,
                         const char *directory);

/* Lists the project directory and the paths that `policy`, which may be NULL, makes writable. */
strings writable_dirs_of(struct arena *arena, const struct policy_layers *layers,
                         const struct policy *policy);

bool writable_dirs_contain(const strings *writable_dirs, const char *path);

/* Fails if a link in a writable directory led out of it. Sets `*via_untrusted_link`, unless that
 * pointer is NULL, if any followed link is in a writable directory. */
bool writable_dirs_check_links(const strings *writable_dirs, const struct resolved *found,
                               bool *via_untrusted_link, struct error *error);

/* Fails if a job of this batch may have written the file, or a link that led to it. */
bool writable_dirs_check_unmodified(const struct policy_layers *layers,
                                    const struct resolved *found, struct error *error);

/* Searches $PATH for a program to run outside the sandbox, skipping what a run may have written. */
const char *writable_dirs_find_program(struct arena *arena, const strings *writable_dirs,
                                       const char *name);
