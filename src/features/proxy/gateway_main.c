/* Sets up the gateway process, and ends it; see gateway_shared_state.h. */
#include "features/proxy/gateway_shared_state.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "features/proxy/socket_notify.h"
#include "features/proxy/tls.h"
#include "sandbox/gateway_socket_broker.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MAX_CONNECTIONS = 1024,
    WANTED_DESCRIPTORS = 10240, /* the maximum on macOS */
    SPARE_DESCRIPTORS = 64
};

/* Waits for the threads to deliver the command's last data. Each thread then exits by itself,
 * unless it is blocked in the resolver. */
static void drain(const struct gateway_state *state)
{
    nanos deadline = clock_now() + DRAIN_TIME;
    while (state->connections > state->lookups && clock_until(deadline) > 0)
        system_poll(NULL, 0, 200 * MICROSECOND);
}

/* Detaches from the caller's terminal, blocks all signals and closes inherited descriptors. Ctrl-C
 * must not end the gateway: the command may need the network while it shuts down. */
static bool detach(const struct gateway_state *state, int proxy_fd)
{
    sigset_t all;
    sigfillset(&all);
    const int keep[] = {state->supervisor, state->channels.questions, state->channels.changes,
                        state->broker, proxy_fd};
    if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 || setsid() < 0 ||
        !io_close_others(keep, COUNT(keep)))
        return false;
    AUTO_CLOSE int null = open("/dev/null", O_RDWR);
#ifdef __SANITIZE_ADDRESS__
    const int last = STDOUT_FILENO; /* keep stderr for the sanitizer's reports */
#else
    const int last = STDERR_FILENO;
#endif
    for (int fd = STDIN_FILENO; fd <= last; fd++)
        if (null < 0 || dup2(null, fd) < 0)
            return false;
    return true;
}

/* Each connection uses two descriptors, so a low hard limit also lowers the connection limit. */
static bool raise_descriptor_limit(struct gateway_state *state)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0)
        return false;
    rlim_t for_listeners = 2 * state->plan->ports.count + state->plan->published.count;
    rlim_t wanted = WANTED_DESCRIPTORS + for_listeners;
    if (files.rlim_cur < wanted)
        files.rlim_cur = files.rlim_max < wanted ? files.rlim_max : wanted;
    rlim_t reserved = SPARE_DESCRIPTORS + for_listeners;
    rlim_t room = files.rlim_cur > reserved + 2 ? (files.rlim_cur - reserved) / 2 : 1;
    if (room < state->limits.connections)
        state->limits.connections = (unsigned)room;
    return setrlimit(RLIMIT_NOFILE, &files) == 0;
}

/* The supervisor launches the sandbox only after this, because the bundles are mounted in it. */
static bool set_up_tls(struct gateway_state *state, struct arena *arena, struct error *error)
{
    if (!state->plan->trust.directory)
        return true;
    state->tls = tls_context_open(arena, &state->plan->trust, error);
    if (state->tls)
        state_report(state, EVENT_BUNDLES, "", "", NULL);
    return state->tls != NULL;
}

static bool set_up(struct gateway_state *state, struct arena *arena, int proxy_fd, listeners *all,
                   struct error *error)
{
    if (!detach(state, proxy_fd) || !raise_descriptor_limit(state))
        return fail_errno(error, "cannot set up the network gateway");
    if (!gateway_clear_environment(state, arena, error) || !set_up_tls(state, arena, error))
        return false;
    if (proxy_fd >= 0)
        vec_push(arena, all,
                 (struct listener){proxy_fd, LISTENER_PROXY,
                                   passed_clients_is_channel(proxy_fd) ? AF_UNIX : AF_INET, 0});
    else if (!listeners_open(state, arena, all, error))
        return false;
    vec_each (listener, all)
        if (!io_set_nonblocking(listener->fd))
            return fail_errno(error, "cannot set up the network gateway");
    /* The command starts only after the ready message below, so the gateway is confined before it
     * receives any of the command's data. */
    if (!gateway_confine(error) || !changes_start(state, error))
        return false;
    if (state->broker >= 0 && !socket_broker_send_ready(state->broker))
        return fail_errno(error, "the network gateway cannot reach the sandbox");
    if (!state->plan->changeable && state->plan->published.count == 0)
        io_close(&state->broker);
    return true;
}

_Noreturn void gateway_main(const struct network_plan *plan, int supervisor,
                            struct change_channels channels, int broker, int proxy_fd)
{
    struct gateway_state state = {
        .plan = plan,
        .channels = channels,
        .changed = {.question_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER},
        .limits = {.connections = MAX_CONNECTIONS,
                   .head_time = 30 * SECOND,
                   .connect_time = 30 * SECOND,
                   .idle_time = 900 * SECOND},
        .supervisor = supervisor,
        .supervisor_lock = PTHREAD_MUTEX_INITIALIZER,
        .broker = broker,
        .names_lock = PTHREAD_MUTEX_INITIALIZER,
        .broker_lock = PTHREAD_MUTEX_INITIALIZER};
    struct arena arena = {0};
    struct error error = {0};
    listeners all = {0};
    if (set_up(&state, &arena, proxy_fd, &all, &error) &&
        gateway_accept_loop(&state, &arena, &all, &error)) {
        drain(&state);
        _exit(EXIT_SUCCESS);
    }
    /* EPIPE means that init exited first. Report nothing, so that the user sees init's own
     * error. */
    if (errno == EPIPE)
        state_wait(&state, -1, 0, NEVER);
    else
        state_report(&state, EVENT_FAILED, "", error.text, NULL);
    _exit(EXIT_SBX_FAILED);
}
