/* Tells whether the host's side of a change is still what the session started from, with no
 * snapshot of its files. The kernel sets a file's change time, and no program can set it back: one
 * that is later than the layer's `since` is a conflict. Applying spoils that evidence, so the
 * verdicts are first written to the record, where they outlast a crash and a partial apply. */
#pragma once

#include "features/overlay/overlay_layer.h"

/* Replaces the layer's lists of what is vetted and what is stale with verdicts on the changes in
 * `all`, a scan of the layer. Returns those changes, as layer_pending would. */
changeset conflict_settle(struct arena *arena, struct layer *layer, const struct scan *sides,
                          const changeset *all);

/* Tells the next conflict_settle that it was apply that moved the change time of these files. */
void conflict_excuse(struct arena *arena, struct layer *layer, const changeset *changes);

/* A file's size and modify time, which stay the same when it is moved. */
const char *conflict_likeness(struct arena *arena, const struct node *node);

/* Once the lists are settled. */
bool conflict_found(const struct layer *layer, const struct change *change);

/* Whether two looks at a host path saw the same thing. */
bool conflict_same(const struct node *then, const struct node *now);
