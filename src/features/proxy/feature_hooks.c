/* Runs the network gateway beside a sandbox whose plan needs one. Runs in the supervisor. */
#include "base/io.h"
#include "features/features.h"
#include "features/proxy/gateway_control.h"
#include "features/proxy/socket_notify.h"

#include <signal.h>

static bool start(struct gateway *gateway, struct supervisor *s)
{
    struct error *error = &s->outcome->error;
    int socket_broker[2];
    if (!s->plan || !network_needs_gateway(&s->plan->gateway))
        return true;
    AUTO_CLOSE int clients = socket_notify_take_channel(s);
    if (clients >= 0)
        return gateway_start(gateway, s->arena, &s->plan->gateway, -1, clients, error);
    if (!s->plan->backend->mounts)
        return !s->plan->gateway.proxy ||
               gateway_start_on_host(gateway, s->arena, &s->plan->gateway, &s->spec->environment,
                                     &s->launch.proxy_port, error);
    if (!io_channel(socket_broker))
        return fail_errno(error, "cannot make a channel for the gateway");
    AUTO_CLOSE int outer = socket_broker[0];
    s->launch.fds.socket_broker = socket_broker[1];
    return gateway_start(gateway, s->arena, &s->plan->gateway, outer, -1, error);
}

static size_t wait_for(void *gateway, struct pollfd *fds, nanos *until)
{
    (void)until;
    *fds = (struct pollfd){.fd = gateway_fd(gateway), .events = POLLIN};
    return 1;
}

static void pass_on_connection(void *context, const struct gateway_event *event)
{
    const struct supervisor *s = context;
    struct gateway_connection connection = {event->target, *event->method ? event->method : NULL,
                                            *event->method ? event->message : NULL,
                                            event->client_port, event->allowed != 0};
    vec_each (feature, &s->active)
        if (feature->hooks->connection)
            feature->hooks->connection(feature->state, &connection);
}

static bool prepare(void *state, struct supervisor *s)
{
    struct gateway *gateway = state;
    bool started = start(gateway, s);
    gateway->on_connect = pass_on_connection;
    gateway->context = s;
    return started;
}

static void on_event(void *gateway, struct supervisor *s, const struct pollfd *fds)
{
    if (fds->revents && !gateway_read(gateway))
        supervisor_end(s, SIGKILL);
    for (const char *notice; (notice = gateway_next_notice(gateway));)
        supervisor_notify(s, notice);
}

static void finish(void *state, struct supervisor *s)
{
    struct gateway *gateway = state;
    struct outcome *outcome = s->outcome;
    struct error cause = {0};
    if (!gateway_stop(gateway, &cause) && s->launch.fallback_reason == FALLBACK_NONE)
        outcome->error = cause;
    for (const char *notice; (notice = gateway_next_notice(gateway));)
        vec_push(s->arena, &outcome->notices, notice);
    outcome->lists_refusals |= s->plan && s->plan->gateway.proxy;
    vec_each (blocked, &gateway->blocked)
        vec_push(s->arena, &outcome->refusals,
                 (struct refusal){.kind = blocked->kind,
                                  .target = blocked->target,
                                  .allow = blocked->allow,
                                  .count = blocked->count});
}

const struct feature feature_proxy = {sizeof(struct gateway), .prepare = prepare, .poll = wait_for,
                                      .event = on_event, .finish = finish};
