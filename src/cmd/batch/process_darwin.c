/* What a worker asks of macOS; see process.h. */
#include "cmd/batch/process.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc/malloc.h>
#include <stdlib.h>
#include <unistd.h>

/* macOS has no parent-death signal. A worker ends when it next uses its channel to the front, which
 * is after the job in hand. */
bool process_die_with(pid_t front)
{
    return getppid() == front;
}

bool process_leave_network(bool root_caller, struct empty_network *network)
{
    (void)root_caller;
    return process_renew_network(network);
}

bool process_network_is_untouched(const struct empty_network *network)
{
    (void)network;
    return false;
}

bool process_renew_network(struct empty_network *network)
{
    (void)network;
    errno = ENOSYS;
    return false;
}

void process_shrink(void)
{
    malloc_zone_pressure_relief(NULL, 0);
}

int process_input_file(const char *bytes, size_t length)
{
    char path[] = "/tmp/sbx-input.XXXXXX";
    AUTO_CLOSE int writer = mkostemp(path, O_CLOEXEC);
    if (writer < 0)
        return -1;
    AUTO_CLOSE int reader = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    return unlink(path) == 0 && reader >= 0 && io_write_all(writer, bytes, length)
               ? io_take(&reader)
               : -1;
}
