/* Flushes an entry's files to disk before it is renamed into place, on macOS. */
#include "features/packages/cache_entry.h"

#include <unistd.h>

bool flush_file_system(int fd)
{
    sync();
    return fcntl(fd, F_FULLFSYNC) == 0;
}
