/* A run's own cgroup; see cgroup.h and the kernel's cgroup-v2 guide. It moves no process but sbx
 * itself. */
#include "run/cgroup.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"
#include "base/path_directories.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define OWN_LEAF "supervisor"

enum {
    CPU_PERIOD_MICROSECONDS = 100000
};

static bool switch_controllers(const struct plan *plan, int parent, char sign)
{
    static const char *const names[] = {"memory", "cpu", "cpuset", "pids"};
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT(names); i++)
        if (plan->cgroup.controllers >> i & 1)
            buffer_format(plan->arena, &text, "%c%s ", sign, names[i]);
    return io_write_small(parent, "cgroup.subtree_control", text.data);
}

static bool prepare_parent(const struct plan *plan, int parent)
{
    AUTO_UMASK mode_t mask = path_own_umask();
    if (plan->cgroup.occupied && ((mkdirat(parent, OWN_LEAF, 0755) < 0 && errno != EEXIST) ||
                                  !io_write_small(parent, OWN_LEAF "/cgroup.procs", "0")))
        return false;
    return plan->cgroup.enabled || switch_controllers(plan, parent, '+');
}

/* An unlocked group belonged to an sbx that was killed. rmdir(2) fails unless it is empty. */
static void remove_stale_groups(int parent)
{
    AUTO_CLOSEDIR DIR *groups = io_open_directory(parent, ".");
    for (const struct dirent *entry; groups && (entry = io_next_entry(groups));) {
        if (!text_starts(entry->d_name, "sbx-") ||
            strlen(strrchr(entry->d_name, '-') + 1) != UNIQUE_NAME_DIGITS)
            continue;
        AUTO_CLOSE int group = openat(parent, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (group < 0 || flock(group, LOCK_EX | LOCK_NB) < 0)
            continue;
        remove_stale_groups(group); /* a session's commands have groups beneath its own */
        unlinkat(parent, entry->d_name, AT_REMOVEDIR);
    }
}

/* Another sbx may remove a new group as stale before it is locked. */
static int make_locked(int parent, const char *name)
{
    AUTO_UMASK mode_t mask = path_own_umask();
    for (int tries = 0; tries < 100; tries++) {
        if (mkdirat(parent, name, 0755) < 0)
            return -1;
        AUTO_CLOSE int group = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (group >= 0 && flock(group, LOCK_EX) == 0 && faccessat(parent, name, F_OK, 0) == 0)
            return io_take(&group);
        if (errno != ENOENT && errno != ENODEV)
            return -1;
    }
    return -1;
}

static bool set(struct arena *arena, int group, const char *file, int64_t value)
{
    return io_write_small(group, file,
                          value == UNLIMITED ? "max" : text_format(arena, "%" PRId64, value));
}

static bool set_memory(const struct plan *plan, int group)
{
    const struct limits *limits = &plan->spec.options.limits;
    struct sysinfo machine;
    if (limits->memory_bytes == UNLIMITED)
        return true;
    /* Without swap accounting, the limit holds only on a machine that has no swap. */
    return set(plan->arena, group, "memory.max", limits->memory_bytes) &&
           set(plan->arena, group, "memory.oom.group", !plan->spec.options.compat.oom_kills_one) &&
           (set(plan->arena, group, "memory.swap.max", limits->swap_bytes) ||
            (sysinfo(&machine) == 0 && machine.totalswap == 0));
}

static bool set_limits(const struct plan *plan, int group)
{
    enum {
        MAX_PIDS = 1 << 22
    };
    struct arena *arena = plan->arena;
    const struct limits *limits = &plan->spec.options.limits;
    unsigned controllers = plan->spec.options.controllers;
    return set_memory(plan, group) &&
           (!(controllers & CONTROL_PIDS) ||
            set(arena, group, "pids.max", smaller(limits->processes, MAX_PIDS))) &&
           (!(controllers & CONTROL_CPU) ||
            set(arena, group, "cpu.max",
                smaller(limits->millicpus, INT64_C(1000) * MAX_CPUS) *
                    (CPU_PERIOD_MICROSECONDS / 1000))) &&
           (!(controllers & CONTROL_CPUSET) ||
            io_write_small(group, "cpuset.cpus", units_format_cpus(arena, &limits->cpus)));
}

int cgroup_create(const struct plan *plan, struct error *error)
{
    AUTO_CLOSE int parent = open(plan->cgroup.parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int group = -1;
    if (parent >= 0 && prepare_parent(plan, parent)) {
        remove_stale_groups(parent);
        group = make_locked(parent, path_name(plan->cgroup_path));
    }
    if (group >= 0 && set_limits(plan, group))
        return group;
    error_add(error, true, "cannot set up a cgroup in %s", plan->cgroup.parent);
    cgroup_remove(plan, &group);
    return -1;
}

void cgroup_remove(const struct plan *plan, int *directory)
{
    /* It is empty unless init was killed; then the kernel needs a moment. */
    for (int tries = 0;
         *directory >= 0 && tries < 2000 && rmdir(plan->cgroup_path) < 0 && errno == EBUSY;
         tries++) {
        io_write_small(*directory, "cgroup.kill", "1");
        remove_stale_groups(*directory);
        usleep(1000);
    }
    io_close(directory);
    if (!plan->cgroup.occupied)
        return;
    /* Undo prepare_parent. Errors are ignored, as this parent ends with its last process. */
    AUTO_CLOSE int parent = open(plan->cgroup.parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent >= 0 && switch_controllers(plan, parent, '-') &&
        io_write_small(parent, "cgroup.procs", "0"))
        unlinkat(parent, OWN_LEAF, AT_REMOVEDIR);
}
