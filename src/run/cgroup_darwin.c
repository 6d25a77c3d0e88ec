/* macOS has no cgroups, and no plan made there asks for one; see cgroup.h. */
#include "run/cgroup.h"

#include "base/io.h"

int cgroup_create(const struct plan *plan, struct error *error)
{
    (void)plan;
    error_add(error, false, "macOS has no cgroups");
    return -1;
}

void cgroup_remove(const struct plan *plan, int *directory)
{
    (void)plan;
    io_close(directory);
}
