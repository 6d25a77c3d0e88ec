/* Reports connections and requests to the supervisor; see proxy_server.h. Runs in the gateway. */
#include "features/proxy/proxy_server.h"

#include <stdio.h>
#include <string.h>

void state_report_refused_name(struct gateway_state *state, const char *name, uint16_t client_port)
{
    if (state->plan->reports_connections)
        state_send_event(state,
                         &(struct gateway_event){.kind = EVENT_CONNECT, .client_port = client_port},
                         name);
}

void proxy_report_connection(struct proxy_connection *proxy, const char *name, bool allowed)
{
    if (!proxy->state->plan->reports_connections)
        return;
    const struct http_request *request = proxy->request;
    struct gateway_event event = {.kind = EVENT_CONNECT, .allowed = allowed};
    union socket_address client = {0};
    socklen_t length = sizeof client;
    if (getpeername(proxy->client->fd, &client.any, &length) == 0)
        event.client_port = ntohs(client.v4.sin_port);
    /* Leave out the query string, which often carries a token. */
    if (request && !request->tunnel) {
        snprintf(event.method, sizeof event.method, "%s", request->method);
        snprintf(event.message, sizeof event.message, "%.*s", (int)strcspn(request->path, "?"),
                 request->path);
    }
    state_send_event(proxy->state, &event, name);
}
