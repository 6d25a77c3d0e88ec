/* What a run does without on macOS. It has no cgroups, so no plan asks for one. It has no spools,
 * since opening /dev/fd/N gives no second offset, so an output file is written through a pipe. */
#include "run/cgroup.h"
#include "run/output_spool.h"

int cgroup_create(const struct plan *plan, struct error *error)
{
    (void)plan;
    error_add(error, false, "macOS has no cgroups");
    return -1;
}

void cgroup_remove(const struct plan *plan, int *directory)
{
    (void)plan;
    *directory = -1;
}

int spool_create(struct arena *arena, const char *directory, bool may_name, bool on_disk)
{
    (void)arena, (void)directory, (void)may_name, (void)on_disk;
    return -1;
}

bool spool_punch_hole(int fd, struct byte_range range)
{
    (void)fd, (void)range;
    return false;
}

bool spool_is_open_elsewhere(int fd)
{
    (void)fd;
    return false;
}
