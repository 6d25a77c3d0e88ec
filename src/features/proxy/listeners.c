/* Opens the gateway's listening sockets; see gateway_shared_state.h. The gateway also binds the
 * sockets inside the sandbox: it owns the sandbox's user namespace, so it may bind ports below 1024
 * there.
 */
#include "features/proxy/gateway_shared_state.h"

#include "base/io.h"
#include "features/proxy/transparent.h"

#include <errno.h>
#include <string.h>
#include <sys/un.h>

static int listen_on(struct gateway_state *state, enum side side, const struct endpoint *address)
{
    AUTO_CLOSE int fd = state_socket(state, side, endpoint_family(address));
    return fd >= 0 && tcp_listen(fd, address) ? io_take(&fd) : -1;
}

static bool open_listener(struct gateway_state *state, struct arena *arena, listeners *opened,
                          struct listener listener, uint16_t port)
{
    struct endpoint address = endpoint_loopback(listener.family, port);
    listener.fd =
        listen_on(state, listener.kind == LISTENER_TO_SANDBOX ? SIDE_HOST : SIDE_SANDBOX, &address);
    if (listener.fd >= 0)
        vec_push(arena, opened, listener);
    return listener.fd >= 0;
}

static bool allow_port(struct gateway_state *state, struct arena *arena, listeners *opened,
                       uint16_t port)
{
    if (!open_listener(state, arena, opened, (struct listener){-1, LISTENER_TO_HOST, AF_INET, port},
                       port))
        return false;
    /* The kernel may have no IPv6. */
    return open_listener(state, arena, opened,
                         (struct listener){-1, LISTENER_TO_HOST, AF_INET6, port}, port) ||
           errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL;
}

static bool pass_listener(struct gateway_state *state, struct arena *arena,
                          const struct passed_listener *passed, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(passed->socket) >= sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return fail(error, "pass_listener: %s is over the %zu bytes of a socket's path; move it",
                    passed->socket, sizeof address.sun_path - 1);
    }
    memcpy(address.sun_path, passed->socket, strlen(passed->socket));

    const char *name = endpoint_text(arena, &passed->address, 0);
    AUTO_CLOSE int listening = listen_on(state, SIDE_SANDBOX, &passed->address);
    if (listening < 0)
        return fail(error,
                    "pass_listener: cannot listen on %s inside: %s; choose a loopback address and "
                    "a port that no other key names",
                    name, strerror(errno));
    AUTO_CLOSE int receiver = socket(AF_UNIX, SOCK_STREAM, 0);
    if (receiver < 0 || !io_set_nonblocking(receiver) ||
        connect(receiver, (const struct sockaddr *)&address, sizeof address) < 0 ||
        !io_send(receiver, "", 1, &listening, 1)) {
        error_add(error, false,
                  "pass_listener: cannot hand %s to %s: %s; first start the program that listens "
                  "on that socket",
                  name, passed->socket, strerror(errno));
        errno = ECONNREFUSED; /* gateway_main would take EPIPE to mean that init has exited */
        return false;
    }
    return true;
}

bool listeners_open(struct gateway_state *state, struct arena *arena, listeners *opened,
                    struct error *error)
{
    const struct network_plan *plan = state->plan;
    if (plan->proxy &&
        !open_listener(state, arena, opened, (struct listener){-1, LISTENER_PROXY, AF_INET, 0},
                       plan->proxy_port))
        return fail_errno(error, "cannot listen inside the sandbox for the proxy");
    vec_each (port, &plan->ports)
        if (!allow_port(state, arena, opened, *port))
            return fail_errno(error, "allow_port: cannot listen on port %u inside", *port);
    vec_each (ports, &plan->published)
        if (!open_listener(state, arena, opened,
                           (struct listener){-1, LISTENER_TO_SANDBOX, AF_INET, ports->inside},
                           ports->host))
            return fail(error,
                        "publish: cannot listen on the host's 127.0.0.1:%u: %s; choose another "
                        "port there with HOSTPORT:%u",
                        ports->host, strerror(errno), ports->inside);
    vec_each (passed, &plan->listeners)
        if (!pass_listener(state, arena, passed, error))
            return false;
    return !plan->proxy || transparent_open(state, arena, opened, error);
}
