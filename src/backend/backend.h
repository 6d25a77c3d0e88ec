/* A back end applies a plan: it starts a process that sets the sandbox up and then becomes init.
 * It never reads a policy. */
#pragma once

#include "plan/plan.h"
#include "sandbox/init.h"
#include "sandbox/root_template.h"

struct launch {
    struct init_fds fds;
    int supervisor_end; /* of the channel, which init must not hold */
    bool shared_netns;  /* the supervisor is in an empty network namespace, for init to stay in */
    struct root_template *root_template; /* NULL unless more runs will follow */

    pid_t pid;
    int helper_errors;                    /* where a helper program complains, or -1 */
    enum fallback_reason fallback_reason; /* if it failed */
};

/* Runs in the supervisor. A failure after the process has started comes over the channel. */
bool backend_launch(struct plan *plan, struct launch *launch, struct error *error);

/* Init, where a helper program has executed sbx again. `argument` is the word that it was given. */
#define BACKEND_INIT_VERB "--as-init"
_Noreturn void backend_resume_init(const char *argument);
