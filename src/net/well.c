/* Both ends of the well; see well.h. */
#include "net/well.h"

#include "util/io.h"

#include <errno.h>
#include <sys/socket.h>

/* A request is one of these bytes. The answer to the first two is an errno, or 0 and a socket. */
enum {
    WANT_IPV4 = '4',
    WANT_IPV6 = '6',
    READY = 'r'
};

static bool answer(int well, char request)
{
    if (request != WANT_IPV4 && request != WANT_IPV6) {
        errno = EPROTO;
        return false;
    }
    AUTO_CLOSE int fd = socket(request == WANT_IPV4 ? AF_INET : AF_INET6, SOCK_STREAM, 0);
    int cause = fd < 0 ? errno : 0;
    return io_send(well, &cause, sizeof cause, &fd, fd < 0 ? 0 : 1);
}

bool well_serve_setup(int well)
{
    for (char request = 0; io_receive(well, &request, 1, NULL, 0);) {
        if (request == READY)
            return io_set_nonblocking(well);
        if (!answer(well, request))
            break;
    }
    return false;
}

bool well_serve(int well)
{
    char request = 0;
    return io_receive(well, &request, 1, NULL, 0) ? answer(well, request) : errno == EAGAIN;
}

int well_draw(int well, int family)
{
    char request = family == AF_INET ? WANT_IPV4 : WANT_IPV6;
    int cause = 0;
    int fd = -1;
    if (io_send(well, &request, 1, NULL, 0) && io_receive(well, &cause, sizeof cause, &fd, 1))
        errno = cause;
    else if (errno == ECONNRESET)
        errno = EPIPE;
    return fd;
}

bool well_say_ready(int well)
{
    return io_send(well, &(char){READY}, 1, NULL, 0);
}
