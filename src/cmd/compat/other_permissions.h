/* isolate's program has a uid of its own, so a judge limits it with the mode bits for others. An
 * ordinary user's command has that user's uid, and gets the same limits from mounts instead. Runs
 * in the supervisor, and trusts nothing in the directories. */
#pragma once

#include "cmd/compat/isolate_box.h"
#include "cmd/compat/policy_builder.h"

#include <sys/stat.h>

/* An entry of the judge's that the run can write, and so can also change the mode of. */
struct exposed {
    const char *path;
    struct stat status;
};

struct stranger {
    struct policy_builder *policy_builder;
    const struct box *box;
    strings made;                /* what earlier runs made, and so would own; sorted */
    VEC(struct exposed) exposed; /* each directory before its entries */
    strings guarded;             /* the entries that have a mount of their own */
};

bool other_permissions_begin(struct policy_builder *policy_builder, const struct box *box,
                             struct stranger *stranger, struct error *error);

/* Narrows a mount, of the real path `source`, to what others may do with each entry. Of a `system`
 * directory, which every run has and which is large, only the settings are looked at. */
bool other_permissions_narrow(struct stranger *stranger, struct setting *mount, const char *source,
                              bool system, struct error *error);

/* Makes read-only, in a mount of part of the box, each file that also has a name elsewhere. Root
 * gets the same from box_lend. */
bool other_permissions_spare_linked(struct stranger *stranger, const struct setting *mount,
                                    const char *source, struct error *error);

/* After the run: puts the judge's modes back, and records in the box what the run made. */
bool other_permissions_end(struct stranger *stranger, struct error *error);
