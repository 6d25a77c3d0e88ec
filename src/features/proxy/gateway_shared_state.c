/* The state that the gateway's threads share; see gateway_shared_state.h. */
#include "features/proxy/gateway_shared_state.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "sandbox/gateway_socket_broker.h"

#include <errno.h>
#include <unistd.h>

void state_send_event(struct gateway_state *state, struct gateway_event *event, const char *target)
{
    snprintf(event->target, sizeof event->target, "%s", target);
    pthread_mutex_lock(&state->supervisor_lock);
    if (!io_send(state->supervisor, event, sizeof *event, NULL, 0))
        _exit(EXIT_SBX_FAILED);
    pthread_mutex_unlock(&state->supervisor_lock);
}

void state_report(struct gateway_state *state, enum gateway_event_kind kind, const char *target,
                  const char *message, const char *allow)
{
    struct gateway_event event = {.kind = (uint8_t)kind};
    snprintf(event.message, sizeof event.message, "%s", message);
    snprintf(event.allow, sizeof event.allow, "%s", allow ? allow : "");
    state_send_event(state, &event, target);
}

int state_socket(struct gateway_state *state, enum side side, int family)
{
    if (side == SIDE_HOST)
        return socket(family, SOCK_STREAM, 0);
    pthread_mutex_lock(&state->broker_lock);
    int fd = socket_broker_request(state->broker, family == AF_INET ? BROKER_TCP : BROKER_TCP6);
    pthread_mutex_unlock(&state->broker_lock);
    return fd;
}

bool state_wait(const struct gateway_state *state, int fd, short events, nanos deadline)
{
    struct pollfd waits[] = {{.fd = fd, .events = events},
                             {.fd = state->supervisor, .events = POLLIN}};
    while (system_poll(waits, COUNT(waits), clock_until(deadline))) {
        if (waits[0].revents)
            return true;
        if (waits[1].revents || clock_until(deadline) <= 0) {
            errno = waits[1].revents ? ECANCELED : ETIMEDOUT;
            break;
        }
    }
    return false;
}
