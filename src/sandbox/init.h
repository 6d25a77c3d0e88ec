/* Init: the process that starts the command, reaps its descendants, enforces the limits that need
 * watching, and tells the supervisor how the command ended. Every back end ends in init_run. */
#pragma once

#include "spec/init_messages.h"

/* Init's own descriptors. All but the channel may be -1. */
struct init_fds {
    int channel;       /* to the supervisor */
    int cgroup;        /* the directory of the run's cgroup */
    int socket_broker; /* to the network gateway */
    int scratch;       /* a tmpfs that counts as the command's memory, besides `tmp_dirs` */
    int cgroup_procs;  /* in a session, the cgroup's cgroup.procs; otherwise 0 */
};

/* Memory that an init shares with the PID 1 above it, where several commands have one sandbox. */
struct command_slot {
    volatile bool hit[LIMIT_COUNT]; /* the sandbox's limits for which this command must end */
    volatile bool settled;          /* init has finished, so its exit is expected */
    volatile bool killed_by_owner;  /* see struct exit_info */
    volatile int64_t used_bytes;    /* by the whole sandbox, if `hit` has LIMIT_MEMORY */
    bool throttled;                 /* PID 1 stops the processes now and then, to limit CPU use */
};

/* `slot` is NULL unless the spec is `in_session`. */
_Noreturn void init_run(const struct spec *spec, struct init_fds fds, struct command_slot *slot);

/* Reports that set-up failed, and exits. */
_Noreturn void init_fail(int channel, enum fallback_reason reason, const struct error *error);
