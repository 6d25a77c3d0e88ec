/* The gateway process: sets up, then starts a thread for each connection; see
 * gateway_shared_state.h. */
#include "features/proxy/gateway_shared_state.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "features/proxy/dns_stub.h"
#include "features/proxy/proxy_server.h"
#include "features/proxy/relay.h"
#include "features/proxy/socket_notify.h"
#include "features/proxy/tls.h"
#include "features/proxy/transparent.h"
#include "sandbox/gateway_socket_broker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MAX_CONNECTIONS = 1024,
    WANTED_DESCRIPTORS = 10240, /* the maximum on macOS */
    SPARE_DESCRIPTORS = 64,
    STACK_BYTES = 512 * 1024
};

struct connection {
    struct gateway_state *state;
    const struct listener *listener;
    struct peer client;
    struct peer server;
    struct endpoint passed_target; /* if the supervisor passed the client */
};

/* Tries both 127.0.0.1 and ::1, because a server on "localhost" often listens on only one. */
static void forward_port(struct gateway_state *state, const struct listener *listener,
                         struct peer *client, struct peer *server)
{
    int other = listener->family == AF_INET ? AF_INET6 : AF_INET;
    struct addresses loopback = {2,
                                 {endpoint_loopback(listener->family, listener->port),
                                  endpoint_loopback(other, listener->port)}};
    bool outward = listener->kind == LISTENER_TO_HOST;
    peer_init(server, tcp_connect(state, outward ? SIDE_HOST : SIDE_SANDBOX, &loopback, -1));
    if (server->fd < 0)
        tcp_reset_on_close(client->fd);
    else
        relay_tunnel(state, outward ? client : server, outward ? server : client, NEVER);
}

static void *connection_thread(void *argument)
{
    AUTO_FREE struct connection *connection = argument;
    enum listener_kind kind = connection->listener->kind;
    struct endpoint target;
    if (connection->listener->family == AF_UNIX)
        passed_clients_serve(connection->state, &connection->client, &connection->server,
                             &connection->passed_target);
    else if (transparent_target(connection->state, connection->listener, connection->client.fd,
                                &target))
        proxy_serve_target(connection->state, &connection->client, &connection->server, &target);
    else if (kind == LISTENER_PROXY)
        proxy_serve(connection->state, &connection->client, &connection->server);
    else if (kind == LISTENER_TRANSPARENT)
        tcp_reset_on_close(connection->client.fd);
    else
        forward_port(connection->state, connection->listener, &connection->client,
                     &connection->server);
    peer_close(&connection->client);
    peer_close(&connection->server);
    connection->state->connections--;
    return NULL;
}

/* Returns 0 or an errno. */
static int start_thread(struct gateway_state *state, const struct listener *listener, int fd,
                        const struct endpoint *passed_target, const pthread_attr_t *attributes)
{
    struct connection *connection = malloc(sizeof *connection);
    if (!connection)
        return ENOMEM;
    connection->state = state;
    connection->listener = listener;
    connection->passed_target = *passed_target;
    peer_init(&connection->client, fd);
    peer_init(&connection->server, -1);
    state->connections++;
    pthread_t thread;
    int cause = pthread_create(&thread, attributes, connection_thread, connection);
    if (cause != 0) {
        state->connections--;
        free(connection);
    }
    return cause;
}

static void reject_connection(struct gateway_state *state, const struct listener *listener, int fd,
                              int cause)
{
    AUTO_ARENA struct arena arena = {0};
    const char *message =
        cause ? text_format(&arena, "refused a connection: cannot start a thread: %s",
                            strerror(cause))
              : text_format(&arena, "refused a connection past the limit of %u at once",
                            state->limits.connections);
    state_report(state, EVENT_LIMIT, "connections", message, NULL);
    const char *response = http_format_error(&arena, HTTP_UNAVAILABLE, message);
    struct endpoint target;
    if (listener->kind != LISTENER_PROXY || listener->family == AF_UNIX ||
        transparent_target(state, listener, fd, &target) ||
        send(fd, response, strlen(response), MSG_NOSIGNAL) < 0)
        tcp_reset_on_close(fd);
}

static void accept_connection(struct gateway_state *state, const struct listener *listener,
                              const pthread_attr_t *attributes)
{
    struct endpoint target = {0};
    AUTO_CLOSE int fd = listener->family == AF_UNIX ? passed_clients_receive(listener->fd, &target)
                                                    : accept(listener->fd, NULL, NULL);
    if (fd < 0 || !tcp_prepare(fd)) {
        /* When descriptors run out, the listener stays readable. Sleep instead of spinning, so that
         * other connections can finish. */
        if (errno != EAGAIN && errno != ECONNABORTED)
            system_poll(NULL, 0, 10 * MILLISECOND);
        return;
    }
    int cause = 0;
    if (state->connections >= state->limits.connections ||
        (cause = start_thread(state, listener, fd, &target, attributes)))
        reject_connection(state, listener, fd, cause);
    else
        io_take(&fd);
}

bool gateway_accept_loop(struct gateway_state *state, struct arena *arena, const listeners *all,
                         struct error *error)
{
    pthread_attr_t attributes;
    if ((errno = pthread_attr_init(&attributes)) ||
        (errno = pthread_attr_setstacksize(&attributes, STACK_BYTES)) ||
        (errno = pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED)))
        return fail_errno(error, "the network gateway cannot prepare its threads");
    struct pollfd *waits = arena_alloc(arena, all->count + 1, sizeof *waits);
    for (size_t i = 0; i < all->count; i++)
        waits[i] = (struct pollfd){.fd = all->items[i].fd, .events = POLLIN};
    waits[all->count] = (struct pollfd){.fd = state->supervisor, .events = POLLIN};

    for (bool run_ended = false; system_poll(waits, all->count + 1, NEVER);) {
        bool had_client = false;
        for (size_t i = 0; i < all->count; i++)
            if (waits[i].revents) {
                if (all->items[i].kind == LISTENER_DNS)
                    dns_stub_serve(state, all->items[i].fd);
                else
                    accept_connection(state, &all->items[i], &attributes);
                had_client = true;
            }
        /* Poll once more after the run ends: poll checks the listeners before the supervisor's
         * channel, so it may have missed a last connection. */
        if (run_ended && !had_client)
            return true;
        run_ended = waits[all->count].revents != 0;
    }
    return fail_errno(error, "the network gateway cannot wait for connections");
}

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
