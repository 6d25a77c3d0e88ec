/* Whether a command can be given a seccomp listener. Runs in the supervisor. */
#pragma once

#include <stdbool.h>

/* The kernel allows one listener among all of a process's filters, and an outer sandbox or a
 * container manager may have it. False only if a trial fails. */
bool seccomp_listener_is_available(void);
