/* Names the protected or hidden file that kept git from doing its work. Git exits 0 after some of
 * these failures. Runs in the supervisor. */
#pragma once

#include "run/outcome.h"

struct git_watch {
    int index;         /* as it was at launch, or -1; git replaces the file and never edits it */
    int creations;     /* watches `locks`, or is -1 */
    strings locks;     /* one for each of the plan's `configs` */
    VEC(ino_t) inodes; /* of those `configs` at launch */
};

/* Call before the command starts. Does nothing unless the command can write the git directory. */
struct git_watch git_watch_begin(const struct plan *plan);

/* Adds warnings to the outcome if the command ran, and closes the watch. */
void git_watch_finish(struct git_watch *watch, const struct plan *plan, struct outcome *outcome);
