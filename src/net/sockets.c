/* Listening on and connecting TCP sockets; see sockets.h. */
#include "net/sockets.h"

#include "util/io.h"
#include "util/system.h"

#include <errno.h>
#include <netinet/tcp.h>

/* The delay between attempts that RFC 8305 recommends. */
#define HEAD_START (250 * MILLISECOND)

enum {
    BACKLOG = 4096
};

static bool turn_on(int fd, int level, int option)
{
    return setsockopt(fd, level, option, &(int){1}, sizeof(int)) == 0;
}

bool socket_listen(int fd, const struct endpoint *address)
{
    union socket_address raw;
    socklen_t length = endpoint_to_socket(address, &raw);
    return turn_on(fd, SOL_SOCKET, SO_REUSEADDR) && bind(fd, &raw.any, length) == 0 &&
           listen(fd, BACKLOG) == 0;
}

bool socket_prepare(int fd)
{
    /* The two ends have already chosen when to send; holding their bytes again only adds delay. */
    return io_set_nonblocking(fd) && turn_on(fd, IPPROTO_TCP, TCP_NODELAY);
}

void socket_abort(int fd)
{
    /* It fails only on a connection that is already dead. */
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                     sizeof(struct linger));
}

static int begin_connecting(struct hub *hub, enum side side, const struct endpoint *address)
{
    union socket_address raw;
    socklen_t length = endpoint_to_socket(address, &raw);
    AUTO_CLOSE int fd = side == SIDE_SANDBOX ? hub_inside_socket(hub, raw.any.sa_family)
                                             : socket(raw.any.sa_family, SOCK_STREAM, 0);
    if (fd < 0 || !socket_prepare(fd) ||
        (connect(fd, &raw.any, length) < 0 && errno != EINPROGRESS))
        return -1;
    return io_take(&fd);
}

/* A reset after the handshake leaves bytes to read, so such a connection still counts as made. */
static bool has_connected(int fd)
{
    int cause = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause}) < 0)
        return false;
    errno = cause;
    return cause == 0 || cause == ECONNRESET || cause == EPIPE;
}

struct race {
    struct pollfd waits[1 + MOST_ADDRESSES]; /* `cancel`, then one for each attempt */
    size_t begun;
    size_t running;
    int cause; /* of the latest failure */
};

static void end_race(struct race *race)
{
    for (size_t i = 1; i <= race->begun; i++)
        io_close(&race->waits[i].fd);
}

static int take_winner(struct race *race)
{
    for (size_t i = 1; i <= race->begun; i++) {
        if (!race->waits[i].revents)
            continue;
        if (has_connected(race->waits[i].fd))
            return io_take(&race->waits[i].fd);
        race->cause = errno;
        race->running--;
        io_close(&race->waits[i].fd);
    }
    return -1;
}

int socket_connect(struct hub *hub, enum side side, const struct addresses *addresses, int cancel)
{
    __attribute__((cleanup(end_race))) struct race race = {{{.fd = cancel, .events = POLLIN}},
                                                           .cause = EHOSTUNREACH};
    nanos deadline = clock_now() + hub->limits.connect_time;
    while (race.running > 0 || race.begun < addresses->count) {
        if (race.begun < addresses->count) {
            int fd = begin_connecting(hub, side, &addresses->items[race.begun]);
            race.waits[++race.begun] = (struct pollfd){.fd = fd, .events = POLLOUT};
            if (fd < 0) {
                race.cause = errno;
                continue;
            }
            race.running++;
        }
        nanos wait = race.begun < addresses->count ? HEAD_START : NEVER;
        if (!system_poll(race.waits, 1 + race.begun, smaller(wait, clock_until(deadline))))
            return -1;
        int winner = take_winner(&race);
        if (winner >= 0)
            return winner;
        if (race.waits[0].revents || clock_until(deadline) <= 0) {
            race.cause = race.waits[0].revents ? ECANCELED : ETIMEDOUT;
            break;
        }
    }
    errno = race.cause;
    return -1;
}
