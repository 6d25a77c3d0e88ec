/* The host directories whose contents an earlier run may have chosen. A link found in one is never
 * followed out of it. Runs in the supervisor. */
#pragma once

#include "base/path.h"
#include "policy/policy.h"

/* Whether a directory is too wide to be a project: / or another system directory, the home
 * directory, or one above it. */
bool project_is_too_wide(struct arena *arena, const struct policy_layers *layers,
                         const char *directory);

/* The project, and whatever `policy` makes writable. It may be NULL. */
strings writable_dirs_of(struct arena *arena, const struct policy_layers *layers,
                         const struct policy *policy);

bool writable_dirs_contain(const strings *writable_dirs, const char *path);

/* Refuses a resolved path that a link led out of a tree. `steered` tells whether any link that it
 * followed lies in one. */
bool writable_dirs_check_links(const strings *writable_dirs, const struct resolved *found,
                               bool *via_untrusted_link, struct error *error);

/* Refuses what a job of this batch may have written, or led to by a link. */
bool writable_dirs_check_unmodified(const struct policy_layers *layers,
                                    const struct resolved *found, struct error *error);
