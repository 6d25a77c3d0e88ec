/* Asks git which changes it ignores. Runs in the supervisor; git runs in a sandbox, since the
 * command may have written what it reads. */
#pragma once

#include "features/overlay/tree_scan.h"
#include "plan/plan.h"
#include "run/sandboxed_script.h"

/* Takes them out of the changes to a host tree. Outside a repository, and on failure, all stay. */
bool ignored_drop(const struct plan *plan, const char *tree, changeset *list, struct error *error);
