/* The table of verbs, which stands above everything that implements one. */
#pragma once

#include "cmd/verbs.h"

/* In the order of the help. Ends in NULL. */
extern const struct verb *const verb_table[];
