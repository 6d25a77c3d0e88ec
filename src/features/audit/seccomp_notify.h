/* Reads the arguments of notified calls. Linux only. Runs in the supervisor, and trusts nothing in
 * the calling process's memory. */
#pragma once

#include "features/audit/denials.h"
#include "run/seccomp_notify.h"
#include "seccomp/filter.h"

#include <linux/seccomp.h>

call_numbers calls_watched(struct arena *arena);

/* The path that a process's last execve(2) was given, or NULL if that cannot be read. */
const char *calls_executed_path(struct arena *arena, pid_t pid);

/* Lists the accesses that the sandbox will refuse for a call that is waiting for the supervisor. */
void calls_judge(struct denials *denials, pid_t pid, const struct seccomp_data *data);

/* Lists a call that a filter refuses: the guards, if `guarded`, or else the profile alone. */
void calls_note_filtered(struct denials *denials, pid_t pid, const struct seccomp_data *data,
                         bool guarded);
