/* The back ends of Linux; see backend.h. */
#include "backend/backend.h"

#include "backend/helper.h"

bool backend_launch(struct plan *plan, struct launch *launch, struct error *error)
{
    if (plan->backend == BACKEND_NATIVE)
        return launch_in_namespaces(&plan->spec, launch, error);
    if (plan->backend == BACKEND_BWRAP)
        return bwrap_launch(plan, launch, error);

    return launch_by_fork(&plan->spec, launch, error);
}
