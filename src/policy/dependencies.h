/* What the store has made of an image and of [dependencies]. It travels with the layers, so each
 * policy that is stacked on them has it too, for as long as it asks for the same. */
#pragma once

#include "policy/setting.h"

enum dependency_kind {
    DEPENDENCY_IMAGE,
    DEPENDENCY_PIP,
    DEPENDENCY_NPM,
    DEPENDENCY_KINDS
};

struct dependency {
    const struct setting *last; /* of the key that it was made for */
    const struct setting *root; /* at that time */
    const char *tree;           /* real; NULL if there was nothing to install */
    strings environment;        /* an image's assignments */
};

struct dependencies {
    struct dependency made[DEPENDENCY_KINDS];
    bool filling; /* the policy is the store's own, and may write there */
};

struct policy;

enum key_id dependency_key(enum dependency_kind kind);

/* NULL unless the policy asks for it and it has been made. */
const struct dependency *dependency_of(const struct policy *policy, enum dependency_kind kind);
bool dependency_is_missing(const struct policy *policy, enum dependency_kind kind);

/* A setting that still needs the store, or NULL. */
const struct setting *dependency_first_missing(const struct policy *policy);
