/* macOS has nothing like seccomp's notifications, so the flags that need them are refused. */
#include "features/features.h"

static bool prepare(void *state, struct supervisor *s)
{
    (void)state;
    if (audit_is_wanted(&s->options->audit))
        return fail(&s->outcome->error,
                    "--audit and --fail-on-denial need Linux; run without them");
    return !s->options->explain_denials ||
           fail(&s->outcome->error, "--explain-denials needs Linux; run without it, and look for "
                                    "the sandbox's refusals in the system log");
}

const struct feature feature_audit = {.prepare = prepare};
