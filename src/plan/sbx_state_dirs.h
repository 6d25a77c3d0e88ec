/* Where sbx keeps its own files, under the XDG directories. */
#pragma once

#include "policy/layers.h"

enum state_kind {
    STATE_RECORDS,
    STATE_CACHE,
    STATE_KINDS
};

/* These functions return NULL if there is neither an XDG variable nor a home directory. */
const char *state_directory(struct arena *arena, const struct policy_layers *layers,
                            enum state_kind kind);

/* What state_directory returns when the XDG variable is unset. */
const char *state_default_directory(struct arena *arena, const struct policy_layers *layers,
                                    enum state_kind kind);

/* Holds a directory for each project, named by a digest of its path, with a file `project` that has
 * the path and a directory for each `cache` setting. The -1 suffix is the layout's version. */
const char *state_projects(struct arena *arena, const struct policy_layers *layers);
const char *state_project(struct arena *arena, const struct policy_layers *layers);
const char *state_project_cache(struct arena *arena, const struct policy_layers *layers,
                                const char *path);

/* The path prefix of the project's cached directory listings; see plan/listing_cache.h. All
 * projects share one directory, whose -1 suffix is the format's version. */
const char *state_project_listings(struct arena *arena, const struct policy_layers *layers);

/* The real path of the image and package cache; see features/packages/cache_entry.h. */
#define STATE_PACKAGE_CACHE "store-1"
const char *state_package_cache(struct arena *arena, const struct policy_layers *layers);

/* Holds files saved from scratch homes; see features/scratch_home/saved_copies.h. */
const char *state_discarded(struct arena *arena, const struct policy_layers *layers);

/* Returns the first 32 hexadecimal digits of the text's SHA-256. */
const char *state_name(struct arena *arena, const char *text);

/* Writes the project's name beside its caches, for `sbx cache list`. */
bool state_label_project(struct arena *arena, const struct policy_layers *layers,
                         struct error *error);
