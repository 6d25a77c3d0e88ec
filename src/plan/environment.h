/* What the trust check shares with the planning of variables. */
#pragma once

#include <stdbool.h>

/* Whether `env_inherit = safe` passes a variable. */
bool environment_is_safe(const char *name);
