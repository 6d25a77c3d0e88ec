/* Makes what a sandbox shows that is not the host's. Runs in init, and trusts the spec. Linux only.
 *
 * One tmpfs, the scratch, backs it. The entry for the spec's Nth mount is called N, and is all of
 * the scratch that the command ever sees. */
#pragma once

#include "sandbox/namespaces.h"

/* Mounts the scratch over the old /proc, with an empty directory "root", and moves into it. */
bool scratch_open(struct setup *setup);

/* Opens a path's directory, and makes what is missing of it, in the image of `model` if that is not
 * -1. Only ever called beneath a mount of sbx's own. */
int scratch_make_parent(struct arena *arena, int at, const char *path, int model);

/* Makes the directory, file or link that a mount of sbx's own shows. */
bool scratch_make_entry(struct setup *setup, const struct mount *mount, int at, const char *name);

/* Completes `*source` for the mounts that are not simply the host's. */
bool scratch_make_source(struct setup *setup, const struct mount *mount, int *source);

/* Once every mount is placed and sealed: makes the scratch home's read-only entries so. */
bool scratch_protect_home(struct setup *setup);
