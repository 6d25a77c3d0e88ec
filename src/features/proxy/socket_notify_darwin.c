/* macOS has no seccomp notifications: Seatbelt itself limits where a command connects. */
#include "features/proxy/socket_notify.h"

int socket_notify_take_channel(struct supervisor *s)
{
    (void)s;
    return -1;
}
