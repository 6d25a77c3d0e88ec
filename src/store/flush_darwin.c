/* Makes an entry's files durable before it gets its name, on macOS. */
#include "store/entry.h"

#include <unistd.h>

bool flush_file_system(int fd)
{
    sync();
    return fcntl(fd, F_FULLFSYNC) == 0;
}
