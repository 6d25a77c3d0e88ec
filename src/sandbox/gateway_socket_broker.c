/* Both ends of the socket broker; see gateway_socket_broker.h. */
#include "sandbox/gateway_socket_broker.h"

#include "base/io.h"

#include <errno.h>
#include <sys/socket.h>

#ifdef __linux__
#include <linux/netlink.h>
#endif

/* A request is one byte: READY, or an index into this table. The reply to an index is an errno, or
 * 0 and a socket. */
static const struct {
    int family;
    int type;
    int protocol;
} sockets[] = {
    [BROKER_TCP] = {AF_INET, SOCK_STREAM, 0},
    [BROKER_TCP6] = {AF_INET6, SOCK_STREAM, 0},
    [BROKER_UDP] = {AF_INET, SOCK_DGRAM, 0},
#ifdef __linux__
    [BROKER_ROUTE] = {AF_NETLINK, SOCK_RAW, NETLINK_ROUTE},
    [BROKER_NETFILTER] = {AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER},
#endif
};

enum {
    READY = 'r'
};

static bool send_socket(int broker, unsigned char kind, size_t last_allowed)
{
    if (kind > last_allowed) {
        errno = EPROTO;
        return false;
    }
    AUTO_CLOSE int fd = socket(sockets[kind].family, sockets[kind].type, sockets[kind].protocol);
    int cause = fd < 0 ? errno : 0;
    return io_send(broker, &cause, sizeof cause, &fd, fd < 0 ? 0 : 1);
}

bool socket_broker_serve_setup(int broker)
{
    for (unsigned char request = 0; io_receive(broker, &request, 1, NULL, 0);) {
        if (request == READY)
            return io_set_nonblocking(broker);
        if (!send_socket(broker, request, COUNT(sockets) - 1))
            break;
    }
    return false;
}

bool socket_broker_serve(int broker)
{
    unsigned char request = 0;
    return io_receive(broker, &request, 1, NULL, 0) ? send_socket(broker, request, BROKER_TCP6)
                                                    : errno == EAGAIN;
}

int socket_broker_request(int broker, enum broker_socket kind)
{
    unsigned char request = (unsigned char)kind;
    int cause = 0;
    int fd = -1;
    if (io_send(broker, &request, 1, NULL, 0) && io_receive(broker, &cause, sizeof cause, &fd, 1))
        errno = cause;
    else if (errno == ECONNRESET)
        errno = EPIPE;
    return fd;
}

bool socket_broker_send_ready(int broker)
{
    return io_send(broker, &(char){READY}, 1, NULL, 0);
}
