/* Why this machine gives no namespaces, and what would change that. Runs in the supervisor, for
 * `sbx doctor` and once a run has been refused; a run that starts never pays for it. */
#pragma once

#include "base/arena.h"
#include <stdbool.h>

/* What the back ends that mount need, in the order in which they need it. */
enum stage {
    STAGE_USER_NAMESPACE,
    STAGE_RIGHTS, /* capabilities in the new namespace */
    STAGE_PROC,
    STAGE_COUNT,
};

struct diagnosis {
    enum stage failed; /* STAGE_COUNT if none did; then the texts are NULL */
    const char *cause;
    const char *fix;
};

/* Goes through the stages in a child process. */
struct diagnosis diagnose_namespaces(struct arena *arena);

/* The number in a file of /proc/sys, such as "kernel/yama/ptrace_scope"; -1 if there is none. */
long diagnosis_sysctl(struct arena *arena, const char *name);

/* Whether this process runs under a seccomp filter. */
bool diagnosis_is_filtered(void);
