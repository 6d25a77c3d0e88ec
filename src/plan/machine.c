/* What is known of this machine; see machine.h. */
#include "plan/machine.h"

bool machine_note(struct machine *machine, enum backend_id backend, enum obstacle obstacle,
                  const char *cause)
{
    const char **known[] = {
        [OBSTACLE_NONE] = NULL,
        [OBSTACLE_BACKEND] = &machine->broken[backend],
        [OBSTACLE_OVERLAY] = &machine->no_overlay,
        [OBSTACLE_ID_MAP] = &machine->no_id_map,
        [OBSTACLE_CGROUP] = &machine->no_cgroup,
        [OBSTACLE_STOCK] = &machine->no_stock,
    };
    if ((size_t)obstacle >= COUNT(known) || !known[obstacle] || *known[obstacle])
        return false;
    *known[obstacle] = cause;
    return true;
}
