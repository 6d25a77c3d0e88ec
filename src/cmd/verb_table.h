/* The table of verbs. It depends on every verb's implementation. */
#pragma once

#include "cmd/verbs.h"

/* In the order of the help. Ends in NULL. */
extern const struct verb *const verb_table[];
