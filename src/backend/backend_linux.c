/* The back ends of Linux; see backend.h. */
#include "backend/backend.h"

#include "backend/helper.h"
#include "backend/native.h"

#include <sys/stat.h>

bool backend_launch(struct plan *plan, struct launch *launch, struct error *error)
{
    if (plan->backend == BACKEND_NATIVE)
        return native_launch(plan, launch, error);
    if (plan->backend == BACKEND_BWRAP)
        return bwrap_launch(plan, launch, error);
    return plain_launch(plan, launch, error);
}

/* Tearing namespaces or a Landlock domain down takes a while, and nothing of the command is left by
 * then. But only the machine's own process 1 is sure to reap: a container's is often a program that
 * never does. */
bool backend_may_abandon(const struct plan *plan)
{
    const ino_t first_pid_namespace = 0xEFFFFFFC; /* PROC_PID_INIT_INO */
    struct stat status;
    return plan->backend != BACKEND_NONE && stat("/proc/self/ns/pid", &status) == 0 &&
           status.st_ino == first_pid_namespace;
}
