/* Both ends of the socket broker; see gateway_socket_broker.h. */
#include "sandbox/gateway_socket_broker.h"

#include "base/io.h"

#include <errno.h>
#include <sys/socket.h>

/* A request is one of these bytes. The reply to the first two is an errno, or 0 and a socket. */
enum {
    REQUEST_IPV4 = '4',
    REQUEST_IPV6 = '6',
    READY = 'r'
};

static bool send_socket(int broker, char request)
{
    if (request != REQUEST_IPV4 && request != REQUEST_IPV6) {
        errno = EPROTO;
        return false;
    }
    AUTO_CLOSE int fd = socket(request == REQUEST_IPV4 ? AF_INET : AF_INET6, SOCK_STREAM, 0);
    int cause = fd < 0 ? errno : 0;
    return io_send(broker, &cause, sizeof cause, &fd, fd < 0 ? 0 : 1);
}

bool socket_broker_serve_setup(int broker)
{
    for (char request = 0; io_receive(broker, &request, 1, NULL, 0);) {
        if (request == READY)
            return io_set_nonblocking(broker);
        if (!send_socket(broker, request))
            break;
    }
    return false;
}

bool socket_broker_serve(int broker)
{
    char request = 0;
    return io_receive(broker, &request, 1, NULL, 0) ? send_socket(broker, request)
                                                    : errno == EAGAIN;
}

int socket_broker_request(int broker, int family)
{
    char request = family == AF_INET ? REQUEST_IPV4 : REQUEST_IPV6;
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
