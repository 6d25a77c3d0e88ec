/* Where a session has a cgroup, each command gets one beneath it, which measures and limits that
 * command as a run's does. The client makes it, since no process in the sandbox may. Runs outside
 * the sandbox. */
#pragma once

#include "cmd/session/protocol.h"
#include "run/supervisor.h"

struct command_cgroup {
    const char *path; /* NULL if the session has no cgroup */
    int directory;
    int procs; /* its cgroup.procs, through which the command's process enters it */
};

/* Makes the group, with the limits of the supervisor's spec. */
bool command_cgroup_open(const fields *description, const struct supervisor *s,
                         struct command_cgroup *cgroup);

/* Removes the group, unless the command has left processes in it. A later command removes it then,
 * or the session's end does. */
void command_cgroup_close(struct command_cgroup *cgroup);
