/* What sbx may assume of a file system. Each system has its own implementation. */
#pragma once

#include <stdbool.h>

/* Whether every change to a file or directory sets its ctime at once, by this machine's clock. */
bool file_system_has_reliable_ctime(int fd);
