/* The system calls that take a path or an address, and how to read their arguments. Linux only.
 * Runs in the supervisor, and trusts nothing in the calling process's memory. */
#pragma once

#include "features/audit/denial_list.h"
#include "features/audit/notify_filter.h"

call_numbers calls_watched(struct arena *arena);

/* Lists what the sandbox will refuse of a call that waits to go on. `bound` gathers the names of
 * the Unix sockets that were made inside. */
void calls_judge(struct denials *denials, strings *bound, pid_t pid,
                 const struct seccomp_data *data);

/* Lists a call that a filter refuses: the guards, if `guarded`, or else the profile alone. */
void calls_note_filtered(struct denials *denials, const struct seccomp_data *data, bool guarded);
