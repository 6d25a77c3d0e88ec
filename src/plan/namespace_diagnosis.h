/* Finds out why namespaces are unavailable, and how to enable them. Runs in the supervisor, only
 * for `sbx doctor` and after a launch has failed. */
#pragma once

#include "base/arena.h"
#include <stdbool.h>

/* The steps that a back end with mounts needs, in order. */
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

/* Tries each stage in a child process. */
struct diagnosis diagnose_namespaces(struct arena *arena);

/* The number in a file of /proc/sys, such as "kernel/yama/ptrace_scope"; -1 if there is none. */
long diagnosis_sysctl(struct arena *arena, const char *name);

/* Whether this process runs under a seccomp filter. */
bool diagnosis_is_filtered(void);
