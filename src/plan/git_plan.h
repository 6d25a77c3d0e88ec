/* What the supervisor needs to know of the project's git repository, to explain after a run what
 * the sandbox kept git from doing. All paths are real. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

struct git_plan {
    const char *top;   /* of the working tree; NULL if the project is in none */
    const char *index; /* the index file */
    size_t hash_size;  /* of an object's name, in bytes */
    bool read_only;    /* the command can read the index, but not replace it */
    strings configs;   /* protected configuration files whose directory is writable */
    strings protected; /* paths beneath `top`; empty unless the command can change the index */
    strings hidden;    /* paths beneath `top` */
};
