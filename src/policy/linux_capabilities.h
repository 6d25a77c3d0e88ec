/* The Linux capabilities that a policy may name. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdint.h>

/* Looks up a lower-case name without the "cap_" prefix. Fails for an unknown capability, and for
 * one that could undo the sandbox. */
bool capability_find(const char *name, int64_t *number, struct error *error);

/* Returns, for example, "CAP_NET_RAW" for 13. */
const char *capability_name(struct arena *arena, unsigned number);
