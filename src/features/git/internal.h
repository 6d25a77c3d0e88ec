/* The private header of features/git. Runs in the supervisor. */
#pragma once

#include "base/arena.h"
#include "plan/plan.h"

#include <stdint.h>

struct git_entry {
    const char *path; /* absolute */
    unsigned char hash[32];
    uint32_t mtime;       /* in seconds, of the file when git last found it to match */
    bool assumed_current; /* git does not look at the file: skip-worktree or assume-unchanged */
};

typedef VEC(struct git_entry) git_entries;

/* Lists the entries at or beneath any of `paths`, sorted as by strcmp. Fails for an index that is
 * damaged or split over two files, or if the entries would take more than 16 MiB. */
bool git_index_read(struct arena *arena, int fd, const struct git_plan *git, const strings *paths,
                    git_entries *entries);

/* Watches the directories of `paths` for new names. Returns a descriptor, or -1 if it cannot. */
int creations_watch(struct arena *arena, const strings *paths);

/* Those of the same `paths` that have been created since, even if they are gone again. */
strings creations_read(struct arena *arena, int watch, const strings *paths);
