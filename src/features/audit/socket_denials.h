/* Works out whether the sandbox keeps a connection from what it would reach outside. Linux only.
 * Runs in the supervisor, on addresses that the command chose, and connects to none of them. */
#pragma once

#include "features/audit/denials.h"
#include "policy/network_address.h"

void sockets_judge_address(const struct scene *scene, pid_t pid, const struct endpoint *target);

/* `name` is a real path, or an abstract name after an "@". `bound` holds those made inside. */
void sockets_judge_name(const struct scene *scene, const strings *bound, const char *name);
