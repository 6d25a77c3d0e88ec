/* The steps from `root` to an image's entry. */
#pragma once

#include "store/entry.h"

/* Fills a draft from a root file-system tar, or from what `docker save` or `podman save` wrote. */
bool archive_unpack(struct store *store, const struct draft *draft, const char *archive);

/* The entry for an image of podman or docker, or NULL. */
const char *engine_entry(struct store *store, const char *name);
