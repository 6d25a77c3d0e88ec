/* macOS has no namespaces to diagnose; see namespace_diagnosis.h. */
#include "plan/namespace_diagnosis.h"

struct diagnosis diagnose_namespaces(struct arena *arena)
{
    (void)arena;
    return (struct diagnosis){.failed = STAGE_COUNT};
}

bool diagnosis_is_filtered(void)
{
    return false;
}
