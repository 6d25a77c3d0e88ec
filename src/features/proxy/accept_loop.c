/* Accepts the gateway's connections, and starts a thread for each; see gateway_shared_state.h. */
#include "features/proxy/gateway_shared_state.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "features/proxy/dns_stub.h"
#include "features/proxy/proxy_server.h"
#include "features/proxy/relay.h"
#include "features/proxy/socket_notify.h"
#include "features/proxy/transparent.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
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
