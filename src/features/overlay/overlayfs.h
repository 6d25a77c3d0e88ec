/* What Linux and macOS do differently for a workspace. False leaves the cause in errno. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>
#include <sys/types.h>

/* In a new child: gets past the modes of the caller's own files, as far as the machine lets it,
 * and ties the child's life to its parent's. */
bool platform_become_owner(pid_t parent);

/* The marks that overlayfs leaves in an upper layer: on a directory that hides the lower one, and
 * on what began as a copy of something in the lower layer. */
bool platform_is_opaque(int directory, bool *opaque);
bool platform_is_copy(int fd);

/* Whether overlayfs can keep an upper layer, with those marks, in a directory. */
bool platform_can_hold_layer(const char *path);

/* rename(2) that exchanges two entries, or that fails with EEXIST if the new name is taken. A file
 * system that has no such call, as NFS has not, gives EINVAL. */
bool platform_exchange(int from, int to, const char *name);
bool platform_rename_new(int from, int to, const char *name);

/* Waits until a file system holds all that was written to it. */
bool platform_sync(int fd);

/* The earliest time that a file changed from now on could be given. */
nanos platform_file_clock(void);
