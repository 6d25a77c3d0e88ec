/* macOS has nothing like seccomp's notifications, so --explain-denials is refused. */
#include "features/features.h"

static bool prepare(void *state, struct supervisor *s)
{
    (void)state;
    return !s->options->explain_denials ||
           fail(&s->outcome->error, "--explain-denials needs Linux; run without it, and look for "
                                    "the sandbox's refusals in the system log");
}

const struct feature feature_audit = {.prepare = prepare};
