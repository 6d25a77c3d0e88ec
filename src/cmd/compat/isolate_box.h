/* isolate's boxes on disk. Each is a directory that holds box/ and tmp/, and is its own lock. Runs
 * in the supervisor, and trusts nothing that lies in a box. */
#pragma once

#include "policy/layers.h"

struct box {
    struct arena *arena;
    const char *path; /* real */
    int fd;           /* locked; -1 if there is no such box */
};

/* Finds a box and locks it. A missing one is made if `create`, and otherwise is no error. */
bool box_open(struct arena *arena, const struct policy_layers *layers, int64_t id, bool create,
              bool wait, struct box *box, struct error *error);
void box_close(struct box *box);

/* Leaves nothing but an empty box/ and tmp/. */
bool box_reset(const struct box *box, struct error *error);
bool box_remove(const struct box *box, struct error *error);

/* Whether a real path lies where the program can write. */
bool box_holds(const struct box *box, const char *path);

/* Makes what is missing of a directory that the box holds, following no link. */
bool box_make_directory(const struct box *box, const char *path);

/* Removes whatever a run left under a name that the judge is about to use, if the box holds it. */
bool box_clear_name(const struct box *box, const char *path, struct error *error);

/* Before a root caller's run: makes the program the owner of box/ and tmp/. An id-mapped mount
 * would too, but not on overlayfs, where a judge in a container keeps its boxes. */
bool box_lend(const struct box *box, struct error *error);

/* After a run: gives the judge all of both back, and removes from box/ what is neither a file nor a
 * directory unless `keep_special`. */
bool box_tidy(const struct box *box, bool keep_special, struct error *error);
