/* The steps from the `root` key to an image's entry. */
#pragma once

#include "features/packages/cache_entry.h"

/* What the unpacking sandbox leaves in its working directory: the merged layers, and the image's
 * variables, each terminated by a NUL. */
#define UNPACKED_ROOT "root"
#define UNPACKED_ENVIRONMENT "environment"

/* Fills the staging directory from a tar of a root file system, or from the output of `docker save`
 * or `podman save`. */
bool image_unpack(struct store *store, const char *archive);

/* Finds or creates the entry for a podman or docker image. Returns its path, or NULL. */
const char *engine_image_entry(struct store *store, const char *name);

/* Creates `directory` and extracts a tar file into it. For an image layer, `lower` is the directory
 * with the earlier layers, whose files a hard link may name; otherwise it is NULL. */
bool tar_extract(const char *file, const char *directory, const char *lower, struct error *error);

/* Moves the contents of the directory `layer` into the directory `root`. Keeps only directories,
 * regular files and symbolic links. Sets errno on failure. */
bool layer_apply(const char *layer, const char *root);
