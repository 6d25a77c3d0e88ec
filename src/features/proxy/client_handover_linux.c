/* Passes the command's connections to the gateway; see socket_notify_internal.h. */
#include "features/proxy/socket_notify_internal.h"

#include "base/io.h"
#include "base/os_compat.h"

#include <errno.h>

enum {
    CLIENTS_PER_PASS = 4096 /* a full backlog; the limit keeps the supervisor responsive */
};

/* How long an expected client is remembered: longer than the kernel retries a SYN. */
#define EXPECTED_TIME (180 * SECOND)

bool handover_open(struct client_handover *handover, struct error *error)
{
    int ends[2];
    if ((handover->listener = gateway_listen(&handover->port, error)) < 0)
        return false;
    if (!io_set_nonblocking(handover->listener) ||
        socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0) {
        io_close(&handover->listener); /* handover_pass could block on it */
        return fail_errno(error, "cannot make a channel for the gateway");
    }
    handover->channel = ends[0];
    handover->gateway_end = ends[1];
    return true;
}

/* Removes the record of the client at `source`, and those of clients that never arrived. */
static bool take_expected(struct client_handover *handover, const struct endpoint *source,
                          struct passed_client *passed)
{
    nanos now = clock_now();
    bool found = false;
    size_t kept = 0;
    vec_each (client, &handover->expected)
        if (client->source_port == source->port &&
            IN6_ARE_ADDR_EQUAL(&client->source, &source->address)) {
            *passed = client->passed;
            found = true;
        } else if (client->expires > now) {
            handover->expected.items[kept++] = *client;
        }
    handover->expected.count = kept;
    return found;
}

bool handover_expect(struct client_handover *handover, int fd, const struct endpoint *target)
{
    union socket_address raw = {0};
    if (getsockname(fd, &raw.any, &(socklen_t){sizeof raw}) < 0)
        return false;
    struct endpoint source = tcp_endpoint(&raw);
    take_expected(handover, &source, &(struct passed_client){0});
    vec_push(handover->arena, &handover->expected,
             (struct expected_client){source.address,
                                      source.port,
                                      {target->address, target->port},
                                      clock_now() + EXPECTED_TIME});
    return true;
}

static bool channel_is_full(const struct client_handover *handover)
{
    struct pollfd room = {.fd = handover->channel, .events = POLLOUT};
    return handover->channel >= 0 && system_poll(&room, 1, 0) && !room.revents;
}

/* While the gateway lags, clients wait in the listener's backlog. */
struct pollfd handover_wants(const struct client_handover *handover, nanos *until)
{
    if (handover->paused_until > clock_now()) {
        *until = smaller(*until, handover->paused_until);
        return (struct pollfd){.fd = -1};
    }
    return handover->expected.count > 0 && channel_is_full(handover)
               ? (struct pollfd){.fd = handover->channel, .events = POLLOUT}
               : (struct pollfd){.fd = handover->listener, .events = POLLIN};
}

void handover_pass(struct client_handover *handover)
{
    for (int i = 0; handover->listener >= 0 && i < CLIENTS_PER_PASS; i++) {
        union socket_address raw = {0};
        struct passed_client passed = {0};
        if (handover->expected.count > 0 && channel_is_full(handover))
            return;
        AUTO_CLOSE int fd =
            accept4(handover->listener, &raw.any, &(socklen_t){sizeof raw}, SOCK_CLOEXEC);
        if (fd < 0) {
            /* When descriptors run out, the listener stays readable. */
            if (errno != EAGAIN)
                handover->paused_until = clock_now() + 10 * MILLISECOND;
            return;
        }
        struct endpoint source = tcp_endpoint(&raw);
        if (!take_expected(handover, &source, &passed) ||
            !io_send(handover->channel, &passed, sizeof passed, &fd, 1))
            tcp_reset_on_close(fd);
    }
}

void handover_close(struct client_handover *handover)
{
    io_close(&handover->listener);
    io_close(&handover->channel);
    io_close(&handover->gateway_end);
}
