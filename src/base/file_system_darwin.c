/* file_system.h, on macOS, where sbx assumes nothing. */
#include "base/file_system.h"

bool file_system_has_reliable_ctime(int fd)
{
    (void)fd;
    return false;
}
