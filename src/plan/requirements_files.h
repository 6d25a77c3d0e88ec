/* Reads the requirements and lock files that [dependencies] names. Runs in the supervisor. An
 * earlier run may have written them, so they may not include or link to a hidden file. */
#pragma once

#include "base/path.h"
#include "policy/policy.h"

enum {
    MAX_MANIFEST_BYTES = 32 << 20
};

/* For pip, the requirements and the constraints, with what they include and without comments. For
 * npm, package.json and the lock file. */
struct manifest {
    struct buffer wanted;
    struct buffer pinned;
    strings files; /* that were read */
};

/* Reads the file of a `pip` or `npm` setting. Afterwards neither buffer is NULL. */
bool manifest_read(struct arena *arena, const struct policy *policy, const struct setting *setting,
                   struct manifest *manifest, struct error *error);

/* Reads a regular file, without its byte-order mark. In a batch, it refuses a file that an earlier
 * job may have written. */
bool manifest_load(struct arena *arena, const struct policy_layers *layers,
                   const struct setting *setting, struct resolved found, struct buffer *text,
                   struct error *error);

/* Replaces each ${NAME} in the text of a requirements file as pip does, leaving those that are
 * unset or empty. A package's build script can read the result, so it refuses a variable that the
 * command would not get, unless that holds a version number. Returns NULL on error. */
const char *manifest_expand(struct arena *arena, const struct policy *policy,
                            const struct setting *setting, const char *text, struct error *error);
