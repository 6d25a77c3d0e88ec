/* The Linux implementation of machine.h. Runs in the supervisor, and only reads. */
#include "plan/machine.h"

#include "base/io.h"
#include "base/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In a user namespace that maps one unprivileged id, as inside sbx, uid 0 is not really root. */
static bool has_roots_power(void)
{
    char map[256];
    if (geteuid() != 0)
        return false;
    if (!io_read_small(AT_FDCWD, "/proc/self/uid_map", map, sizeof map))
        return true;
    char *at = map;
    unsigned long fields[4];
    for (size_t i = 0; i < COUNT(fields); i++)
        fields[i] = strtoul(at, &at, 10);
    return fields[1] == 0 || fields[2] != 1 || fields[3] != 0;
}

struct machine machine_here(void)
{
    struct machine machine = {.root_caller = has_roots_power()};
    machine.landlock_abi = landlock_abi_version();
    machine.landlock_errno = errno;
    return machine;
}

bool machine_sockets(struct arena *arena, const struct machine *machine, strings *paths,
                     struct error *error)
{
    enum {
        FIELDS_BEFORE_PATH = 7
    }; /* proc_pid_net(5) */
    struct buffer table = {0};
    const char *path = machine->on_host_network
                           ? text_format(arena, "/proc/%d/net/unix", machine->on_host_network)
                           : "/proc/net/unix";
    if (!io_read_file(arena, AT_FDCWD, path, SIZE_MAX, &table))
        return fail_errno(error, "cannot list the host's Unix sockets");
    strings lines = text_split(arena, table.data, "\n");
    vec_each (line, &lines) {
        const char *at = *line;
        for (int i = 0; i < FIELDS_BEFORE_PATH; i++) {
            at += strcspn(at, " ");
            at += strspn(at, " ");
        }
        if (*at == '/' && (paths->count == 0 || !text_equal(paths->items[paths->count - 1], at)))
            vec_push(arena, paths, at);
    }
    return true;
}

bool machine_has_cpu(size_t cpu)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_ISSET(cpu, &allowed);
}
