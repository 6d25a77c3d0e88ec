/* Reads the files of /proc/PID; see procfs.h. */
#include "base/procfs.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PF_FORKNOEXEC 0x40 /* from the kernel's include/linux/sched.h */

/* Numbered as in proc_pid_stat(5). */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_CHILDREN_USER_TIME = 16,
    STAT_CHILDREN_SYSTEM_TIME = 17,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_RESIDENT = 24
};

bool procfs_read(pid_t pid, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return io_read_small(AT_FDCWD, path, text, size);
}

bool procfs_stat(pid_t pid, struct proc_stat *stat)
{
    char text[1024];
    if (!procfs_read(pid, "stat", text, sizeof text))
        return false;
    char *at = strrchr(text, ')'); /* the end of the name */
    errno = ESRCH;
    if (!at || strlen(at) < strlen(") S"))
        return false;
    char state = at[2];
    int64_t field[STAT_RESIDENT + 1] = {0};
    at += strlen(") S");
    for (size_t i = STAT_PARENT; i < COUNT(field); i++)
        field[i] = strtoll(at, &at, 10);
    nanos tick = SECOND / sysconf(_SC_CLK_TCK);
    *stat = (struct proc_stat){
        .pid = pid,
        .parent = (pid_t)field[STAT_PARENT],
        .state = state,
        .before_exec = field[STAT_FLAGS] & PF_FORKNOEXEC,
        .threads = field[STAT_THREADS],
        .faults = field[STAT_MINOR_FAULTS] + field[STAT_MAJOR_FAULTS],
        .resident_pages = field[STAT_RESIDENT],
        .cpu = (field[STAT_USER_TIME] + field[STAT_SYSTEM_TIME]) * tick,
        .children_cpu = (field[STAT_CHILDREN_USER_TIME] + field[STAT_CHILDREN_SYSTEM_TIME]) * tick,
        .started_at = field[STAT_START_TIME] * tick};
    return true;
}

int64_t procfs_number(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoll(found + strlen(label), NULL, 10) : 0;
}
