/* Flushes an entry's files to disk before it is renamed into place, on Linux. */
#include "features/packages/cache_entry.h"

#include <unistd.h>

bool flush_file_system(int fd)
{
    return syncfs(fd) == 0;
}
