/* Finds what the patterns of hide and protect match. Runs in the supervisor, and trusts nothing in
 * the directories that it reads. */
#pragma once

#include "policy/layers.h"

/* Fills in `matches` for the patterns of the stack from index `first` on, in one walk for each
 * starting directory. Fails on a pattern that matches nothing and looks like a slip. */
bool pattern_expand(struct arena *arena, const struct policy_layers *layers, size_t first,
                    struct error *error);
