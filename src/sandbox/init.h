/* Init: the process that starts the command, reaps its tree, enforces the limits that need
 * watching, and tells the supervisor how it ended. Every back end ends its set-up by calling it. */
#pragma once

#include "spec/message.h"

/* Init's own descriptors. All but the channel may be -1. */
struct init_fds {
    int channel;
    int cgroup;        /* the directory of the run's group */
    int socket_broker; /* to the network gateway */
    int scratch;       /* a file system whose files are the command's memory, besides tmp_dirs */
};

_Noreturn void init_run(struct spec *spec, struct init_fds fds);

/* Blocks all signals and leaves the caller's session. Returns a descriptor that tells of SIGCHLD,
 * or -1. */
int init_detach(struct error *error);

/* Reports that set-up failed, and exits. */
_Noreturn void init_fail(int channel, enum fallback_reason fallback_reason,
                         const struct error *error);
