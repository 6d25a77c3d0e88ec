/* Records the kernel features that failed; see machine.h. */
#include "plan/machine.h"

bool machine_note(struct machine *machine, size_t backend, enum fallback_reason reason,
                  const char *cause)
{
    const char **known[] = {
        [FALLBACK_NONE] = NULL,
        [FALLBACK_BACKEND] = &machine->broken[backend],
        [FALLBACK_OVERLAY] = &machine->no_overlay,
        [FALLBACK_ID_MAP] = &machine->no_id_map,
        [FALLBACK_CGROUP] = &machine->no_cgroup,
        [FALLBACK_ROOT_TEMPLATE] = &machine->no_root_template,
    };
    if ((size_t)reason >= COUNT(known) || !known[reason] ||
        *known[reason])
        return false;
    *known[reason] = cause;
    return true;
}
