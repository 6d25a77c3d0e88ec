/* The unpacked image and installed packages of a policy. They are kept with the layers, so a policy
 * that adds layers reuses them if its root and [dependencies] are unchanged. */
#pragma once

#include "policy/setting.h"

enum dependency_kind {
    DEPENDENCY_IMAGE,
    DEPENDENCY_PIP,
    DEPENDENCY_NPM,
    DEPENDENCY_KINDS
};

struct dependency {
    const struct setting *last; /* the key's last setting when this was prepared */
    const struct setting *root; /* the `root` setting at that time */
    const char *tree;           /* real path; NULL if there was nothing to install */
    strings environment;        /* an image's NAME=VALUE variables */
};

struct dependencies {
    struct dependency made[DEPENDENCY_KINDS];
    bool filling; /* this is an installer's policy, which may write to the package cache */
};

struct policy;

enum key_id dependency_key(enum dependency_kind kind);

/* Returns NULL unless the policy asks for the dependency and it has been prepared. */
const struct dependency *dependency_of(const struct policy *policy, enum dependency_kind kind);
bool dependency_is_missing(const struct policy *policy, enum dependency_kind kind);

/* Returns a setting whose image or packages are not prepared yet, or NULL. */
const struct setting *dependency_first_missing(const struct policy *policy);

/* Whether an item, or any item of a policy, takes its packages from the command's script. */
bool dependency_names_script(const struct setting *item);
bool dependency_reads_script(const struct policy *policy);
