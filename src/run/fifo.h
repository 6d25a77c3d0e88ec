/* Opens a FIFO, which blocks until its other end is opened, without outlasting the run's timeout or
 * missing a signal that stops sbx. Runs in the supervisor. */
#pragma once

#include "run/outcome.h"

struct fifo_wait {
    struct outcome *outcome; /* gets the verdict if the wait is given up */
    int signals;             /* from supervisor_watch_signals */
    nanos timeout;           /* or UNLIMITED */
    nanos began;             /* when the timeout starts */
};

/* Returns -1 with errno set, which is ECANCELED if the wait was given up. The verdict is then
 * `timeout` or `cancelled`, unless the outcome holds an error already. */
int fifo_open(struct arena *arena, const struct fifo_wait *wait, const char *path, int flags);
