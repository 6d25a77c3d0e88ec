/* The back ends of Linux; see backend.h. */
#include "backend/backend.h"

#include "backend/helper.h"
#include "base/io.h"
#include "base/system.h"
#include "sandbox/confine.h"
#include "sandbox/namespaces.h"

/* Listing directories for the rules takes as long as starting init and the command's process, so
 * the supervisor does it meanwhile. */
static bool landlock_launch(struct plan *plan, struct launch *launch, struct error *error)
{
    struct spec *spec = &plan->spec;
    if (!spec->options.late_files)
        return plan_grant_reading(plan, error) && plain_launch(plan, launch, error);
    size_t known = spec->landlock_rules.count;
    AUTO_CLOSE int ready = -1;
    bool launched = confine_share(spec, &ready, error) && plain_launch(plan, launch, error);
    if (launched && !launch->root_template)
        system_move_aside(0);
    launched = launched && plan_grant_reading(plan, error) &&
               confine_fill_shared(spec, known, ready, error);
    io_close(&spec->late.ruleset);
    io_close(&spec->late.ready);
    return launched;
}

bool backend_launch(struct plan *plan, struct launch *launch, struct error *error)
{
    if (plan->backend == BACKEND_NATIVE)
        return native_launch(plan, launch, error);
    if (plan->backend == BACKEND_BWRAP)
        return bwrap_launch(plan, launch, error);
    if (plan->backend == BACKEND_LANDLOCK)
        return landlock_launch(plan, launch, error);
    return plain_launch(plan, launch, error);
}
