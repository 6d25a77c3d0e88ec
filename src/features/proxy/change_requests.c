/* Sends changes of the rules to the gateway; see gateway_changes.h. Runs in the supervisor. */
#include "features/proxy/gateway_changes.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/os_compat.h"

#include <unistd.h>

#define CHANGE_TIME (5 * SECOND)

static bool open_channel(int *ours, int *theirs)
{
    int ends[2];
    if (!io_channel(ends))
        return false;
    *ours = ends[0];
    *theirs = ends[1];
    return io_set_nonblocking(*ours);
}

bool change_channels_open(const struct network_plan *plan, struct change_channels *ours,
                          struct change_channels *theirs)
{
    *ours = *theirs = (struct change_channels){-1, -1};
    return (!plan->asks || open_channel(&ours->questions, &theirs->questions)) &&
           (!plan->changeable || open_channel(&ours->changes, &theirs->changes));
}

void change_channels_close(struct change_channels *channels)
{
    io_close(&channels->questions);
    io_close(&channels->changes);
}

bool gateway_request_change(const struct change_channels *channels, enum change_kind kind,
                            const char *item, int listener, struct error *error)
{
    struct gateway_change change = {.kind = (uint8_t)kind};
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    if ((size_t)snprintf(change.item, sizeof change.item, "%s", item) >= sizeof change.item)
        return fail(error, "\"%s\" is too long for a host or a port", item);
    if (!open_channel(&ours, &theirs) || !io_send(channels->changes, &change, sizeof change,
                                                  (int[]){theirs, listener}, listener < 0 ? 1 : 2))
        return fail_errno(error, "cannot reach the network gateway");
    io_close(&theirs);
    struct pollfd done = {.fd = ours, .events = POLLIN};
    return (system_poll(&done, 1, CHANGE_TIME) && read(ours, &(char){0}, 1) == 1) ||
           fail(error, "the network gateway could not add %s", item);
}
