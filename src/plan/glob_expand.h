/* Expands the glob patterns of hide and protect. Runs in the supervisor, and does not trust the
 * directories that it reads. Writes the listing cache of a large tree. */
#pragma once

#include "policy/layers.h"

/* Fills in `matches` for the patterns of the stack from index `first` on, with one walk for each
 * starting directory. Fails if a pattern matches nothing and is probably a typing mistake. */
bool pattern_expand(struct arena *arena, const struct policy_layers *layers, size_t first,
                    struct error *error);
