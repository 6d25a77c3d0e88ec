/* How a command reaches a session. The server sends its client the session's spec and a summary of
 * its plan. The client puts its command, streams and tighter limits in that spec, and sends it to
 * the session's PID 1. Nothing is planned again. */
#pragma once

#include "cmd/session/protocol.h"
#include "run/supervisor.h"

/* With a spec come the descriptors of command_cgroup.h, if the session has a cgroup, and then those
 * of the standard streams that are not the terminal. */
enum {
    CGROUP_FDS = 2,
    STREAM_FDS = 3,
    COMMAND_FDS = CGROUP_FDS + STREAM_FDS
};

/* Whether a command may set a key for itself. */
bool exec_params_allow(enum key_id key);

/* In the server: what a client needs to know besides the spec. */
fields exec_params_describe(const struct supervisor *session);

/* In the client: reads that into the supervisor's summary and into `options`. */
void exec_params_read(const fields *description, struct supervisor *s, struct run_options *options);

/* In the client: applies the settings of `layers` to the supervisor's spec, and refuses a limit
 * that is looser than the session's. */
bool exec_params_apply(const struct policy_layers *layers, struct supervisor *s,
                       struct error *error);

/* In the command's init: copies the command line, environment, working directory and streams of the
 * `received` spec into `spec`, the session's, and takes the lower of each limit. The confinement
 * stays the session's, but an observed command (observer.h) brings the notifying form of the
 * session's seccomp filters. `fds` are the streams' descriptors. */
bool exec_params_merge(const struct spec *received, const int fds[STREAM_FDS], struct spec *spec);
