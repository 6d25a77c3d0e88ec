/* A warm sandbox: namespaces and mounts that are built before their job is known. Each job is still
 * planned in full, and gets the sandbox only if that shows just what its own plan would. No command
 * has run in it, and it serves one job. Runs in the supervisor. */
#pragma once

#include "run/supervisor.h"

struct warm_sandbox {
    pid_t pid; /* of its init, or 0 if there is none */
    int channel;
    int mount_table; /* the host's; POLLPRI means that it has changed, and is reported once */
    struct arena arena;
    const char *namespaces; /* descriptions, to compare */
    strings mounts;
};

#define WARM_SANDBOX_NONE ((struct warm_sandbox){.channel = -1, .mount_table = -1})

/* Builds none if the policy or the machine does not allow it. A job would report the cause. */
void warm_sandbox_build(struct warm_sandbox *warm, const struct machine *machine,
                        const struct policy *policy, bool shared_netns);

/* Directs `s->launch` to the options' warm sandbox, or discards that and returns false. */
bool warm_sandbox_take(struct supervisor *s);

/* The caller reaps its init. */
void warm_sandbox_discard(struct warm_sandbox *warm);
