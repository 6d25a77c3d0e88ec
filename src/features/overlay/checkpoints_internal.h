/* Declarations shared by the files behind checkpoints.h. */
#pragma once

#include "features/overlay/checkpoints.h"
#include "features/overlay/internal.h"

/* copy_upper_linux.c. False leaves the cause in errno. */

struct upper_copy {
    int from;
    int to;         /* an empty directory */
    int share_with; /* or -1 */

    const char *path;       /* where it failed */
    const char *changed;    /* a path that changed meanwhile, or NULL */
    bool directory_changed; /* so the copy may lack a file that was being renamed */
};

/* Copies an upper directory with its whiteouts, xattrs, owners, times and hard links, and writes
 * the content of the new files to disk. */
bool upper_copy_run(struct arena *arena, struct upper_copy *copy);

/* overlayfs_linux.c and overlayfs_darwin.c. False leaves the cause in errno. */

bool platform_set_opaque(int directory, bool opaque);
bool platform_make_whiteout(int directory, const char *name);

/* changes_since.c */

/* As layer_pending, but from the files of scan->checkpoint rather than from the host's. */
changeset changes_since_checkpoint(struct arena *arena, const struct scan *scan);

/* session_layers.c */

const char *layer_new_staging_name(struct arena *arena);

/* copy_layers.c */

/* Notes which of the layer's changes conflict with the host, and makes the host's present state
 * the baseline for all other paths. It writes nothing. */
bool layer_advance_baseline(struct arena *arena, struct layer *layer, const struct scan *dirs,
                            struct error *error);
