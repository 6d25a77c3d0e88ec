/* A batch worker's operations on macOS; see worker_setup.h. */
#include "cmd/batch/worker_setup.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc/malloc.h>
#include <stdlib.h>
#include <unistd.h>

/* macOS has no parent-death signal. A worker exits when it next uses its channel, after its job. */
bool worker_setup_die_with_parent(pid_t parent)
{
    return getppid() == parent;
}

bool worker_setup_network_is_untouched(const struct empty_network *network)
{
    (void)network;
    return false;
}

bool worker_setup_new_network(bool root_caller, struct empty_network *network)
{
    (void)root_caller;
    (void)network;
    errno = ENOSYS;
    return false;
}

void worker_setup_trim_heap(void)
{
    malloc_zone_pressure_relief(NULL, 0);
}

int worker_setup_input_file(const char *bytes, size_t length)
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
