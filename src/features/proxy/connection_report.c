/* Reports each connection and request to the supervisor; see proxy_server.h. Runs in the gateway.
 */
#include "features/proxy/proxy_server.h"

#include "base/io.h"

#include <string.h>
#include <unistd.h>

void proxy_report_connection(struct proxy_connection *proxy, const char *name, bool allowed)
{
    struct gateway_state *state = proxy->state;
    const struct http_request *request = proxy->request;
    struct gateway_event event = {.kind = EVENT_CONNECT, .allowed = allowed};
    union socket_address client = {0};
    socklen_t length = sizeof client;
    if (getpeername(proxy->client->fd, &client.any, &length) == 0)
        event.client_port = ntohs(client.v4.sin_port);
    snprintf(event.target, sizeof event.target, "%s", name);
    /* A query often carries a token. */
    if (request && !request->tunnel) {
        snprintf(event.method, sizeof event.method, "%s", request->method);
        snprintf(event.message, sizeof event.message, "%.*s", (int)strcspn(request->path, "?"),
                 request->path);
    }
    pthread_mutex_lock(&state->supervisor_lock);
    if (!io_send(state->supervisor, &event, sizeof event, NULL, 0))
        _exit(EXIT_SBX_FAILED);
    pthread_mutex_unlock(&state->supervisor_lock);
}
