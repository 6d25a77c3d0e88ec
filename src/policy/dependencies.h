/* What the store has made of an image and of [dependencies]. It travels with the layers, so each
 * policy that is stacked on them has it too, for as long as it asks for the same. */
#pragma once

#include "policy/setting.h"

enum supply_kind {
    SUPPLY_IMAGE,
    SUPPLY_PIP,
    SUPPLY_NPM,
    SUPPLY_KINDS
};

struct supply {
    const struct setting *last; /* of the key that it was made for */
    const struct setting *root; /* at that time */
    const char *tree;           /* real; NULL if there was nothing to install */
    strings environment;        /* an image's assignments */
};

struct supplies {
    struct supply made[SUPPLY_KINDS];
    bool filling; /* the policy is the store's own, and may write there */
};

struct policy;

enum key_id supply_key(enum supply_kind kind);

/* NULL unless the policy asks for it and it has been made. */
const struct supply *supply_of(const struct policy *policy, enum supply_kind kind);
bool supply_is_missing(const struct policy *policy, enum supply_kind kind);

/* A setting that still needs the store, or NULL. */
const struct setting *supplies_missing(const struct policy *policy);
