/* Reads the entries of a git index, as gitformat-index(5) describes it. Runs in the supervisor, and
 * trusts nothing in the file: the command may have written it. */
#pragma once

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
