/* The Linux capabilities that a policy may name. */
#pragma once

#include "util/arena.h"
#include "util/error.h"

#include <stdint.h>

/* Finds a lower-case name without its "cap_", unless it could undo the sandbox. */
bool capability_find(const char *name, int64_t *number, struct error *error);

/* "CAP_NET_RAW" for 13. */
const char *capability_name(struct arena *arena, unsigned number);
