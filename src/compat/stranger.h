/* isolate's program has a uid of its own, so a judge limits it with the mode bits for others. An
 * ordinary user's command has that user's uid, and gets the same limits from mounts instead. Runs
 * in the supervisor, and trusts nothing in the directories. */
#pragma once

#include "compat/box.h"
#include "compat/draft.h"

struct stranger {
    struct draft *draft;
    const struct box *box;
    strings made;    /* what earlier runs made, and so would own; sorted */
    strings open;    /* the directories in which this run can make entries */
    strings guarded; /* the entries that have a mount of their own */
};

bool stranger_begin(struct draft *draft, const struct box *box, struct stranger *stranger,
                    struct error *error);

/* Narrows a mount, of the real path `source`, to what others may do with each entry. */
bool stranger_narrow(struct stranger *stranger, struct setting *mount, const char *source,
                     struct error *error);

/* After the run: records in the box what it made. */
bool stranger_end(struct stranger *stranger, struct error *error);
