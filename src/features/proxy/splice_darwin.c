/* macOS has no splice(2), so these fail and the relay copies the data; see relay.h. */
#include "features/proxy/relay.h"

#include <errno.h>

bool splice_open(int ends[2])
{
    ends[0] = ends[1] = -1;
    errno = ENOTSUP;
    return false;
}

ssize_t splice_move(int from, int to, size_t length)
{
    (void)from, (void)to, (void)length;
    errno = ENOTSUP;
    return -1;
}
