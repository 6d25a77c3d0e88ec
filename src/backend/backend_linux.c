/* The back ends of Linux; see backend.h. */
#include "backend/backend.h"

#include "backend/helper.h"
#include "sandbox/namespaces.h"

bool backend_launch(struct plan *plan, struct launch *launch, struct error *error)
{
    if (plan->backend == BACKEND_NATIVE)
        return native_launch(plan, launch, error);
    if (plan->backend == BACKEND_BWRAP)
        return bwrap_launch(plan, launch, error);

    return plain_launch(plan, launch, error);
}
