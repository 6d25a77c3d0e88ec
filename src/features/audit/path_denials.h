/* Works out whether the sandbox refuses what a call is about to do to a path. Runs in the
 * supervisor. The command can change a path after it was judged, which spoils only the list. */
#pragma once

#include "features/audit/denial_list.h"

enum need {
    NEED_LOOK, /* only that it exists */
    NEED_READ,
    NEED_EXECUTE,
    NEED_WRITE,
    NEED_ATTRIBUTES,
    NEED_WRITE_OR_CREATE,
    NEED_CREATE, /* from here on, a link in the last step is not followed */
    NEED_REMOVE,
    NEED_REPLACE,
};

/* What one call is judged with. */
struct scene {
    struct arena *arena; /* released after the call */
    struct denials *denials;
    const char *root; /* where the supervisor sees the calling process's root */
};

/* `path` is absolute, as the command sees it. */
void paths_judge(const struct scene *scene, const char *path, enum need need, bool follow);

/* Judges a connection to a Unix socket that the sandbox did not make. `path` is real. */
void paths_judge_socket(const struct scene *scene, const char *path);

/* Judges the command itself, which could not be run. `exists` is whether it showed inside. */
void paths_judge_command(const struct scene *scene, bool exists);
