/* Makes changes on the host in two stages. What is new is first copied into a staging directory
 * beside its place, and is then moved there in one rename. Runs unconfined, with a umask of 0. It
 * follows no link on either side, and takes from the layer only content, a link's target,
 * permission bits, the modify time and, for root, the owner.
 *
 * A `root` is the path that is renamed: that of an edited file, or of the topmost entry that is
 * added or deleted. False leaves the cause in errno: ESTALE if the host's side is not what a change
 * says. */
#pragma once

#include "features/overlay/apply_order.h"

/* A directory's new mode needs no staging. */
static inline bool put_is_chmod(const struct change *change)
{
    return S_ISDIR(change->before.mode) && S_ISDIR(change->after.mode);
}

/* Copies the new side of a change at or beneath `root`. Its parent must have been staged. */
bool put_stage(const struct scan *sides, const char *root, const struct change *change);
bool put_unstage(const struct scan *sides, const char *root, const struct change *change);

/* Makes all the changes at and beneath one root. What they replace goes to the staging directory,
 * and with `undoable` so does what they only delete. With `keep_old`, it fails rather than destroy
 * the old version of a file. Sets root->needs_saving. */
bool put_commit(const struct scan *sides, struct step *root, bool undoable, bool keep_old);

/* Moves the old version of a root out of the staging directory, to the same path under `saved`. If
 * rename(2) cannot do that, as across file systems, it goes into a directory beside the root.
 * Returns the directory to name to the user, or NULL. */
const char *put_save(struct arena *arena, const struct work *work, const char *root,
                     const char *saved);

/* Takes back an undoable commit. It fails on a file system that cannot exchange two names. */
bool put_undo(const struct scan *sides, const changeset *changes);

/* Removes the staging directory, if there is one, from a directory of the host's. */
bool put_clean(const struct scan *sides, const char *directory);
