/* Reads the files of /proc/PID. Linux only. A process chooses its own name, so the name is never
 * searched for fields. */
#pragma once

#include "base/clock.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/types.h>

/* From proc_pid_stat(5). */
struct proc_stat {
    pid_t pid;
    pid_t parent;
    char state;
    bool before_exec; /* it has not called execve since it was forked */
    int64_t threads;
    int64_t faults; /* minor and major */
    int64_t resident_pages;
    nanos cpu;
    nanos children_cpu; /* of those that it has waited for */
    nanos started_at;   /* on CLOCK_BOOTTIME */
};

/* Both set errno on failure. */
bool procfs_read(pid_t pid, const char *name, char *text, size_t size);
bool procfs_stat(pid_t pid, struct proc_stat *stat);

static inline bool procfs_is_gone(void)
{
    return errno == ENOENT || errno == ESRCH;
}

/* The number after `label`, or 0. The label must start with a newline, which the kernel escapes in
 * any name. */
int64_t procfs_number(const char *text, const char *label);
