/* A policy: the effective settings after merging the layers, in which later layers win. */
#pragma once

#include "policy/layers.h"

struct policy {
    const struct policy_layers *layers;
    settings values[KEY_COUNT];               /* at most one for a key that is not a list */
    const struct setting *cleared[KEY_COUNT]; /* the setting that last cleared each list */
};

/* Merges the layers, leaving out those from `skip_from` up to but not including `skip_to`. */
void policy_merge(struct arena *arena, const struct policy_layers *layers, unsigned skip_from,
                  unsigned skip_to, struct policy *policy);

/* A key's value, or its last item. NULL if nothing set it. */
const struct setting *policy_get(const struct policy *policy, enum key_id key);

/* A key's quantity or word. UNLIMITED if nothing set it. */
int64_t policy_number(const struct policy *policy, enum key_id key);

bool policy_says_yes(const struct policy *policy, enum key_id key);
/* The path that `workdir` names, or else the current directory. */
const char *policy_workdir(struct arena *arena, const struct policy *policy);
bool policy_lists(const struct policy *policy, enum key_id key, const char *text);

/* Whether a limit is at least as strict as `before`, which may be NULL. */
bool policy_tightens(const struct setting *setting, const struct setting *before);
