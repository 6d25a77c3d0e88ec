/* Resource usage from libproc; see resource_usage.h. Trusts only the kernel. */
#include "sandbox/resource_usage.h"

#include <errno.h>
#include <libproc.h>
#include <mach/mach_time.h>

static bool read_usage(pid_t pid, struct rusage_info_v2 *info)
{
    return proc_pid_rusage(pid, RUSAGE_INFO_V2, (rusage_info_t *)info) == 0;
}

/* ri_phys_footprint counts a process's dirty and compressed pages, shared ones included, so every
 * sample is exact. */
bool usage_of_memory(const struct process_tree *tree, bool exact, struct usage *usage)
{
    AUTO_ARENA struct arena arena = {0};
    pids list = {0};
    (void)exact;
    *usage = (struct usage){0};
    if (!process_tree_list(tree, &arena, &list))
        return false;
    vec_each (pid, &list) {
        struct rusage_info_v2 info;
        struct proc_taskinfo task;
        if (!read_usage(*pid, &info) ||
            proc_pidinfo(*pid, PROC_PIDTASKINFO, 0, &task, sizeof task) != sizeof task) {
            if (errno != ESRCH)
                return false;
            continue;
        }
        int64_t footprint = (int64_t)info.ri_phys_footprint;
        usage->processes++;
        usage->threads += task.pti_threadnum;
        usage->private_bytes += footprint;
        usage->mapped_bytes =
            larger(usage->mapped_bytes, (int64_t)info.ri_resident_size - footprint);
    }
    return true;
}

/* Reading the memory's size is just as cheap here. */
bool usage_of_activity(const struct process_tree *tree, struct activity *activity)
{
    (void)tree;
    (void)activity;
    errno = ENOTSUP;
    return false;
}

/* libproc counts in the ticks of mach_absolute_time, which are not nanoseconds on Apple's chips. */
bool usage_of_cpu(const struct process_tree *tree, nanos *cpu)
{
    AUTO_ARENA struct arena arena = {0};
    pids list = {0};
    struct rusage reaped;
    mach_timebase_info_data_t tick;
    uint64_t ticks = 0;
    if (mach_timebase_info(&tick) != KERN_SUCCESS || getrusage(RUSAGE_CHILDREN, &reaped) < 0 ||
        !process_tree_list(tree, &arena, &list))
        return false;
    vec_each (pid, &list) {
        struct rusage_info_v2 info;
        if (read_usage(*pid, &info))
            ticks += info.ri_user_time + info.ri_system_time + info.ri_child_user_time +
                     info.ri_child_system_time;
        else if (errno != ESRCH)
            return false;
    }
    *cpu = clock_from_timeval(reaped.ru_utime) + clock_from_timeval(reaped.ru_stime) +
           (nanos)(ticks * tick.numer / tick.denom);
    return true;
}

int64_t usage_machine_shared_bytes(void)
{
    return 0;
}
