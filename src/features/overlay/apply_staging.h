/* Makes changes on the host in two stages. What is new is first copied into a staging directory
 * beside its place, and is then moved there in one rename. Runs unconfined, with a umask of 0. It
 * follows no link on either side, and takes from the layer only content, a link's target,
 * permission bits, the modify time and, for root, the owner.
 *
 * A `root` is the path that is renamed: that of an edited file, or of the topmost entry that is
 * added or deleted. False leaves the cause in errno: ESTALE if the host's side is not what a change
 * says. */
#pragma once

#include "features/overlay/tree_scan.h"

/* A directory's new mode needs no staging. */
static inline bool put_is_chmod(const struct change *change)
{
    return S_ISDIR(change->before.mode) && S_ISDIR(change->after.mode);
}

/* Copies the new side of a change at or beneath `root`. Its parent must have been staged. */
bool put_stage(const struct scan *sides, const char *root, const struct change *change);
bool put_unstage(const struct scan *sides, const char *root, const struct change *change);

/* Makes all the changes at and beneath one root, which is the path of the first. What they replace
 * goes to the staging directory, and with `undoable` so does what they only delete. */
bool put_commit(const struct scan *sides, const changeset *changes, bool undoable);

/* Takes back an undoable commit. It fails on a file system that cannot exchange two names. */
bool put_undo(const struct scan *sides, const changeset *changes);

/* Removes the staging directory, if there is one, from a directory of the host's. */
bool put_clean(const struct scan *sides, const char *directory);
