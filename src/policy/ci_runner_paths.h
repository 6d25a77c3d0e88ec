/* Finds the files of a CI runner that the preset `ci` hides. Runs in the supervisor. */
#pragma once

#include "base/text.h"

#define CI_PRESET "ci"

/* The variables that name GitHub's environment files, through which a step steers later ones.
 * $GITHUB_OUTPUT comes first. Ends with NULL. */
extern const char *const ci_environment_files[];

/* The absolute paths of the runner's credentials and temporary files. `home` may be NULL. */
strings ci_runner_paths(struct arena *arena, const char *cwd, const char *home);
