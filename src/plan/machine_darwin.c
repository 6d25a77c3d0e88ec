/* The macOS implementation of machine.h. Runs in the supervisor, and only reads. */
#include "plan/machine.h"

#include "base/os_compat.h"

#include <unistd.h>

struct machine machine_here(void)
{
    return (struct machine){.root_caller = geteuid() == 0, .no_cgroup = "macOS has no cgroups"};
}

bool machine_find_cgroup(struct arena *arena, const char *named, bool ask_systemd,
                         struct cgroup_place *place, struct error *error)
{
    (void)arena, (void)named, (void)ask_systemd;
    *place = (struct cgroup_place){0};
    return fail(error, "macOS has no cgroups");
}

/* Only a plan with mounts calls this, and on macOS such a plan is printed but never run. */
bool machine_sockets(struct arena *arena, const struct machine *machine, strings *paths,
                     struct error *error)
{
    (void)machine;
    (void)arena, (void)paths, (void)error;
    return true;
}

bool machine_has_cpu(size_t cpu)
{
    return cpu < system_cpu_count();
}
