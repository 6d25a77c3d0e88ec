/* Starts init, the first process of a sandbox. This is the entry to sandbox/. */
#pragma once

#include "sandbox/init.h"
#include "sandbox/root_template.h"

struct launch {
    struct init_fds fds;
    int supervisor_end;  /* of the channel; init closes it */
    uint16_t proxy_port; /* on the host's loopback, where there is no network namespace */
    struct root_template *root_template; /* NULL unless more runs will follow */
    /* What PID 1 runs in place of init_run, for a sandbox that holds many commands; or NULL. */
    void (*serve)(const struct spec *spec, struct init_fds fds, void *context);
    void *context;

    /* A warm sandbox is launched twice. With `waits_for_job`, init places the spec's mounts and
     * waits. The second launch has that init's `pid` and channel, and sends it the job's spec, with
     * the three standard streams and these further bind mounts. The caller has checked that the two
     * specs describe the same namespaces otherwise. */
    bool waits_for_job;
    const struct namespaces *added; /* NULL except in the second launch */

    pid_t pid;
    int helper_errors;                    /* a helper program's standard error, or -1 */
    enum fallback_reason fallback_reason; /* if the launch failed */
};

/* Both run in the supervisor. Once the process exists, it reports a failure over the channel. The
 * first is Linux only, and builds the spec's namespaces; the second makes none. */
bool launch_in_namespaces(const struct spec *spec, struct launch *launch, struct error *error);
bool launch_by_fork(const struct spec *spec, struct launch *launch, struct error *error);

/* Becomes init, in an sbx that a helper program has executed with this verb. The argument is
 * "CHANNEL,CGROUP,SOCKET_BROKER", and the spec comes over the channel, so that no variable's value
 * appears in an argument list. */
#define LAUNCH_INIT_VERB "--as-init"
_Noreturn void launch_resume(const char *argument);
