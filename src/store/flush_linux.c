/* Makes an entry's files durable before it gets its name, on Linux. */
#include "store/entry.h"

#include <unistd.h>

bool flush_file_system(int fd)
{
    return syncfs(fd) == 0;
}
