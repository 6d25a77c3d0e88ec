/* Where sbx keeps its own files, under the XDG directories. */
#pragma once

#include "policy/layers.h"

enum state_kind {
    STATE_RECORDS,
    STATE_CACHE,
    STATE_KINDS
};

/* Each is NULL if there is neither an XDG variable nor a home directory. */
const char *state_directory(struct arena *arena, const struct policy_layers *layers,
                            enum state_kind kind);

/* Holds a directory for each project, named by a digest of its path. In that are a file `project`,
 * which names it, and a directory for each `cache` path. The number is the layout's version. */
const char *state_projects(struct arena *arena, const struct policy_layers *layers);
const char *state_project(struct arena *arena, const struct policy_layers *layers);
const char *state_project_cache(struct arena *arena, const struct policy_layers *layers,
                                const char *path);

/* Holds images and installed packages; features/packages/cache_entry.h has the layout. The path is
 * real.
 */
#define STATE_STORE "store-1"
const char *state_package_cache(struct arena *arena, const struct policy_layers *layers);

/* Holds the copies of what scratch homes discarded; features/scratch_home/saved_copies.h has the
 * layout.
 */
const char *state_discarded(struct arena *arena, const struct policy_layers *layers);

/* A short name that stands for some text. */
const char *state_name(struct arena *arena, const char *text);

/* Writes the project's name beside its caches, for `sbx cache list`. */
bool state_label_project(struct arena *arena, const struct policy_layers *layers,
                         struct error *error);
