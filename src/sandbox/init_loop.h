/* The event loop of every init and of a session's PID 1: it reaps children, receives the
 * supervisor's messages and serves the socket broker. */
#pragma once

#include "sandbox/limits_watchdog.h"

#include <poll.h>

struct init_loop {
    struct arena arena;
    struct init_fds fds;
    struct process_tree tree;
    struct watchdog watchdog;
    int signals;      /* readable on SIGCHLD */
    bool more_events; /* the last turn left some children unreaped */

    void *context;
    void (*on_process)(void *context, const struct process_event *event);
    /* `fd` is -1 or came with the message, and is closed afterwards. While this is NULL, messages
     * stay queued. */
    void (*on_message)(void *context, const struct message *message, int fd);
};

/* With `fds` and the handlers set: closes every descriptor but those, `extra_fd` and the spec's,
 * leaves the caller's session, and waits until the gateway is ready, if there is one. */
bool init_loop_open(struct init_loop *loop, const struct spec *spec, int extra_fd,
                    struct error *error);

/* Waits for events until the given time at most, and handles them. Returns false once the
 * supervisor has gone. */
bool init_loop_turn(struct init_loop *loop, nanos until);

/* poll(2), which does not wait while events are left. A failure becomes the run's error. */
bool init_loop_poll(struct init_loop *loop, struct pollfd *fds, size_t count, nanos until);
