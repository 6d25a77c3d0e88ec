/* macOS has no scratch home, so nothing is discarded; see discards.h. */
#include "run/discards.h"

void discards_watch(const struct plan *plan, int scratch, pid_t init, struct outcome *outcome)
{
    (void)plan, (void)scratch, (void)init, (void)outcome;
}

void discards_finish(const struct plan *plan, int scratch, struct outcome *outcome)
{
    (void)plan, (void)scratch, (void)outcome;
}

void discards_remove_layers(const struct plan *plan)
{
    (void)plan;
}
