/* macOS has no spools, since opening /dev/fd/N there gives no second offset. An output file is
 * written through a pipe. */
#include "run/spool.h"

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
