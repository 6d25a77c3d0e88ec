/* exec --detach. It forks the job's supervisor, which goes on as any exec does, and a second
 * process that copies the supervisor's output to the job's log. Both run outside the sandbox. */
#pragma once

#include "cmd/session/job_files.h"
#include "run/outcome.h"

struct detached {
    struct job job;
    int ready; /* a pipe between the caller and the supervisor, until the command has started */
};

/* Returns as fork(2) does. The child's input is /dev/null, and its outputs go to the log. */
pid_t detach_fork(const struct session *session, const strings *argv, struct detached *detached,
                  struct error *error);

/* In the parent: waits until the command has started, and prints the job's id. If it does not
 * start, prints why and removes the job. Returns sbx's exit status. */
int detach_await_start(const struct session *session, struct detached *detached, pid_t supervisor,
                       int signals, bool json);

/* In the child. `command` is the command's process id inside the sandbox. */
void detach_note_start(struct detached *detached, pid_t command);
void detach_note_end(struct arena *arena, const struct detached *detached,
                     const struct outcome *outcome, int status);
