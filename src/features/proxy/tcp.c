/* Listens on and connects TCP sockets; see gateway_shared_state.h. */
#include "features/proxy/gateway_shared_state.h"

#include "base/io.h"
#include "base/os_compat.h"

#include <errno.h>
#include <netinet/tcp.h>

/* The delay between attempts that RFC 8305 recommends. */
#define ATTEMPT_DELAY (250 * MILLISECOND)

#ifndef TCP_KEEPIDLE
#define TCP_KEEPIDLE TCP_KEEPALIVE /* its name on macOS */
#endif

enum {
    BACKLOG = 4096,
    KEEPALIVE_SECONDS = 5
};

static bool enable_option(int fd, int level, int option)
{
    return setsockopt(fd, level, option, &(int){1}, sizeof(int)) == 0;
}

struct endpoint tcp_endpoint(const union socket_address *raw)
{
    return endpoint_from_socket(
        &raw->any, ntohs(raw->any.sa_family == AF_INET ? raw->v4.sin_port : raw->v6.sin6_port));
}

bool tcp_listen(int fd, const struct endpoint *address)
{
    union socket_address raw;
    socklen_t length = endpoint_to_socket(address, &raw);
    return enable_option(fd, SOL_SOCKET, SO_REUSEADDR) && bind(fd, &raw.any, length) == 0 &&
           listen(fd, BACKLOG) == 0;
}

bool tcp_prepare(int fd)
{
    /* Disable Nagle's algorithm: the endpoints have already batched their data, and batching it
     * again only adds delay. */
    return io_set_nonblocking(fd) && enable_option(fd, IPPROTO_TCP, TCP_NODELAY);
}

bool tcp_keep_alive(int fd)
{
    int seconds = KEEPALIVE_SECONDS;
    return setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds) == 0 &&
           setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds) == 0 &&
           enable_option(fd, SOL_SOCKET, SO_KEEPALIVE);
}

void tcp_reset_on_close(int fd)
{
    /* This fails only if the connection is already closed. */
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                     sizeof(struct linger));
}

static int begin_connecting(struct gateway_state *state, enum side side,
                            const struct endpoint *address)
{
    union socket_address raw;
    socklen_t length = endpoint_to_socket(address, &raw);
    AUTO_CLOSE int fd = state_socket(state, side, raw.any.sa_family);
    if (fd < 0 || !tcp_prepare(fd) || (connect(fd, &raw.any, length) < 0 && errno != EINPROGRESS))
        return -1;
    return io_take(&fd);
}

/* A connection that was reset after the handshake may still have data to read, so it counts as
 * connected. */
static bool has_connected(int fd)
{
    int cause = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause}) < 0)
        return false;
    errno = cause;
    return cause == 0 || cause == ECONNRESET || cause == EPIPE;
}

struct attempts {
    struct pollfd waits[1 + MAX_ADDRESSES]; /* `cancel`, then one for each attempt */
    size_t started;
    size_t running;
    int cause; /* errno of the latest failure */
};

static void close_attempts(struct attempts *attempts)
{
    for (size_t i = 1; i <= attempts->started; i++)
        io_close(&attempts->waits[i].fd);
}

static int take_connected(struct attempts *attempts)
{
    for (size_t i = 1; i <= attempts->started; i++) {
        if (!attempts->waits[i].revents)
            continue;
        if (has_connected(attempts->waits[i].fd))
            return io_take(&attempts->waits[i].fd);
        attempts->cause = errno;
        attempts->running--;
        io_close(&attempts->waits[i].fd);
    }
    return -1;
}

int tcp_connect(struct gateway_state *state, enum side side, const struct addresses *addresses,
                int cancel)
{
    __attribute__((cleanup(close_attempts))) struct attempts attempts = {
        {{.fd = cancel, .events = POLLIN}}, .cause = EHOSTUNREACH};
    nanos deadline = clock_now() + state->limits.connect_time;
    while (attempts.running > 0 || attempts.started < addresses->count) {
        if (attempts.started < addresses->count) {
            int fd = begin_connecting(state, side, &addresses->items[attempts.started]);
            attempts.waits[++attempts.started] = (struct pollfd){.fd = fd, .events = POLLOUT};
            if (fd < 0) {
                attempts.cause = errno;
                continue;
            }
            attempts.running++;
        }
        nanos wait = attempts.started < addresses->count ? ATTEMPT_DELAY : NEVER;
        if (!system_poll(attempts.waits, 1 + attempts.started,
                         smaller(wait, clock_until(deadline))))
            return -1;
        int connected = take_connected(&attempts);
        if (connected >= 0)
            return connected;
        if (attempts.waits[0].revents || clock_until(deadline) <= 0) {
            attempts.cause = attempts.waits[0].revents ? ECANCELED : ETIMEDOUT;
            break;
        }
    }
    errno = attempts.cause;
    return -1;
}
