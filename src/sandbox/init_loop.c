/* The event loop of init; see init_loop.h. It trusts the spec and the supervisor. */
#include "sandbox/init_loop.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "sandbox/gateway_socket_broker.h"

#include <unistd.h>

/* So that a stream of exiting processes cannot keep the limits from being checked. */
enum {
    EVENTS_PER_TURN = 64
};

static bool close_inherited(struct init_loop *loop, const struct spec *spec, int extra_fd,
                            struct error *error)
{
    VEC(int) keep = {0};
    const int own[] = {loop->fds.channel,
                       loop->fds.cgroup,
                       loop->fds.socket_broker,
                       loop->fds.scratch,
                       loop->fds.cgroup_procs ? loop->fds.cgroup_procs : -1,
                       extra_fd};
    for (size_t i = 0; i < COUNT(own); i++) {
        vec_push(&loop->arena, &keep, own[i]);
        if (own[i] >= 0 && fcntl(own[i], F_SETFD, FD_CLOEXEC) < 0)
            return fail_errno(error, "cannot keep init's descriptors from the command");
    }
    /* A target number stays open too, or one of init's own descriptors could take it. */
    vec_each (mapping, &spec->fds) {
        vec_push(&loop->arena, &keep, mapping->fd);
        vec_push(&loop->arena, &keep, mapping->number);
    }
    return io_close_others(keep.items, keep.count) || fail_errno(error, "cannot close descriptors");
}

/* With all signals blocked, only SIGKILL and SIGSTOP can disturb an init that is not PID 1. A new
 * session keeps kill(0, ...) and the caller's terminal out of the command's reach. */
static bool detach(struct init_loop *loop, struct error *error)
{
    sigset_t all;
    sigset_t child;
    sigfillset(&all);
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || sigprocmask(SIG_SETMASK, &all, NULL) < 0 ||
        (loop->signals = system_watch_signals(&child)) < 0)
        return fail_errno(error, "cannot watch signals");
    return setsid() >= 0 || getsid(0) == getpid() || fail_errno(error, "cannot start a session");
}

bool init_loop_open(struct init_loop *loop, const struct spec *spec, int extra_fd,
                    struct error *error)
{
    return close_inherited(loop, spec, extra_fd, error) && detach(loop, error) &&
           process_tree_open(&loop->arena, spec, &loop->tree, error) &&
           watchdog_open(&loop->arena, spec, &loop->tree, loop->fds, &loop->watchdog, error) &&
           (loop->fds.socket_broker < 0 || socket_broker_serve_setup(loop->fds.socket_broker) ||
            fail(error, "the network gateway did not start"));
}

static void reap(struct init_loop *loop)
{
    struct process_event event;
    int count = 0;
    while (system_next_signal(loop->signals))
        continue;
    for (; count < EVENTS_PER_TURN && process_tree_next_event(&loop->tree, false, &event); count++)
        loop->on_process(loop->context, &event);
    loop->more_events = count == EVENTS_PER_TURN;
}

bool init_loop_poll(struct init_loop *loop, struct pollfd *fds, size_t count, nanos until)
{
    if (system_poll(fds, count, loop->more_events ? 0 : clock_until(until)))
        return true;
    loop->watchdog.sample_error = "the sandbox's init could not poll, so the command was ended";
    return false;
}

bool init_loop_turn(struct init_loop *loop, nanos until)
{
    struct pollfd fds[] = {{.fd = loop->signals, .events = POLLIN},
                           {.fd = loop->fds.socket_broker, .events = POLLIN},
                           {.fd = loop->fds.channel, .events = loop->on_message ? POLLIN : 0}};
    if (!init_loop_poll(loop, fds, COUNT(fds), until) || (fds[2].revents & POLLHUP))
        return false;
    if (fds[0].revents || loop->more_events)
        reap(loop);
    if (fds[1].revents && !socket_broker_serve(loop->fds.socket_broker))
        io_close(&loop->fds.socket_broker);
    if (!fds[2].revents)
        return true;
    struct message message;
    AUTO_CLOSE int fd = -1;
    if (!loop->on_message || !message_receive(loop->fds.channel, &message, &fd))
        return false;
    loop->on_message(loop->context, &message, fd);
    return true;
}
