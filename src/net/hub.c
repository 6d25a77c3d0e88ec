/* What the gateway's threads share; see hub.h. */
#include "net/hub.h"

#include "net/well.h"
#include "util/io.h"
#include "util/system.h"

#include <errno.h>
#include <unistd.h>

static void send_event(struct hub *hub, struct event *event, const char *target,
                       const char *message)
{
    snprintf(event->target, sizeof event->target, "%s", target);
    snprintf(event->message, sizeof event->message, "%s", message);
    pthread_mutex_lock(&hub->supervisor_lock);
    if (!io_send(hub->supervisor, event, sizeof *event, NULL, 0))
        _exit(EXIT_SBX_FAILED);
    pthread_mutex_unlock(&hub->supervisor_lock);
}

void hub_tell(struct hub *hub, enum event_kind kind, const char *target, const char *message)
{
    send_event(hub, &(struct event){.kind = (uint8_t)kind}, target, message);
}

void hub_tell_blocked(struct hub *hub, const char *target, struct access_refusal refusal)
{
    struct event event = {.kind = EVENT_BLOCKED};
    snprintf(event.allow, sizeof event.allow, "%s", refusal.allow ? refusal.allow : "");
    send_event(hub, &event, target, refusal.reason);
}

int hub_inside_socket(struct hub *hub, int family)
{
    pthread_mutex_lock(&hub->well_lock);
    int fd = well_draw(hub->well, family);
    pthread_mutex_unlock(&hub->well_lock);
    return fd;
}

bool hub_wait(const struct hub *hub, int fd, short events, nanos deadline)
{
    struct pollfd waits[] = {{.fd = fd, .events = events},
                             {.fd = hub->supervisor, .events = POLLIN}};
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
