/* Changes a running session's network, and passes on the gateway's events; see network.h. Runs in
 * the server, which alone writes a running session's `network` file. */
#include "cmd/session/network.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "features/features.h"
#include "features/proxy/gateway_shared_state.h"

#include <errno.h>
#include <string.h>

enum {
    NETWORK_FILE_VERSION = 1,
    MAX_STORED = 4096,
    MAX_ADDED_PORTS = 32, /* the gateway keeps only so many descriptors spare */
    MAX_FLUSH_READS = 16
};

static const char *const field_names[CHANGE_KINDS] = {
    [CHANGE_ALLOW] = "allow_host", [CHANGE_REFUSE] = "refused", [CHANGE_PUBLISH] = "publish"};

static bool is_stored(const struct session_network *network, enum change_kind kind,
                      const char *item)
{
    vec_each (field, &network->stored)
        if (text_equal(field->name, field_names[kind]) && text_equal(field->value, item))
            return true;
    return false;
}

/* Stores all of the items or none. */
static bool store(struct session_network *network, enum change_kind kind, const strings *items,
                  struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct arena *lasting = network->supervisor->arena;
    const char *path = path_join(&arena, network->session->path, "network");
    size_t before = network->stored.count;
    struct buffer bytes = {0};
    for (size_t i = 0; i < items->count && network->stored.count <= MAX_STORED + 1; i++)
        if (!is_stored(network, kind, items->items[i]))
            fields_add(lasting, &network->stored, field_names[kind],
                       text_copy(lasting, items->items[i]));
    fields_encode(&arena, &network->stored, &bytes);
    if (network->stored.count > MAX_STORED + 1) /* one field is the version */
        error_add(error, false, "a session holds at most %d added hosts; use a wildcard",
                  MAX_STORED);
    else if (io_replace_file(path, bytes.data, bytes.length, S_IRUSR | S_IWUSR))
        return true;
    else
        error_add(error, true, "cannot write %s", path);
    network->stored.count = before;
    return false;
}

static void store_answer(void *network, enum change_kind kind, const char *target)
{
    struct error error = {0};
    if (!store(network, kind, &(strings){&target, 1, 1}, &error))
        error_add(&error, false, "the answer about %s lasts only until the session stops", target);
    error_print(&error);
}

static bool allow_hosts(struct session_network *network, const strings *items, struct error *error)
{
    if (!network->supervisor->plan->gateway.proxy)
        return fail(error, "the session has no proxy, so no host can be added; open one with "
                           "--network proxy");
    bool done = store(network, CHANGE_ALLOW, items, error);
    for (size_t i = 0; done && i < items->count; i++)
        done = gateway_request_change(&network->gateway->channels, CHANGE_ALLOW, items->items[i],
                                      -1, error);
    return done;
}

static bool check_port(const struct network_plan *plan, uint16_t inside, struct error *error)
{
    if (!network_needs_gateway(plan))
        return fail(error, "the session has no gateway, so no port can be added; open one with "
                           "--network proxy or --publish");
    if (plan->proxy && inside == plan->proxy_port)
        return fail(error, "port %u is the proxy's, inside the session; use another", inside);
    vec_each (port, &plan->ports)
        if (*port == inside)
            return fail(error, "port %u is in allow_port, and inside it can lead only one way",
                        inside);
    return true;
}

static bool publish_port(struct session_network *network, const char *item, struct error *error)
{
    const struct network_plan *plan = &network->supervisor->plan->gateway;
    struct published_port ports;
    if (!network_parse_publish(item, &ports, error) || !check_port(plan, ports.inside, error))
        return false;
    vec_each (known, &network->published)
        if (known->host == ports.host)
            return known->inside == ports.inside ||
                   fail(error,
                        "host port %u already leads to port %u; choose another with HOSTPORT:%u",
                        ports.host, known->inside, ports.inside);
    if (network->published.count >= plan->published.count + MAX_ADDED_PORTS)
        return fail(error,
                    "at most %d ports can be added to a session; give more to `sbx session open`",
                    MAX_ADDED_PORTS);
    struct endpoint address = endpoint_loopback(AF_INET, ports.host);
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || !tcp_listen(listener, &address))
        return fail(error,
                    "cannot listen on the host's 127.0.0.1:%u: %s; choose another port there with "
                    "HOSTPORT:%u",
                    ports.host, strerror(errno), ports.inside);
    if (!(is_stored(network, CHANGE_PUBLISH, item) ||
          store(network, CHANGE_PUBLISH, &(strings){&item, 1, 1}, error)) ||
        !gateway_request_change(&network->gateway->channels, CHANGE_PUBLISH, item, listener, error))
        return false;
    vec_push(network->supervisor->arena, &network->published, ports);
    return true;
}

static bool load(struct arena *arena, const struct session *session, fields *stored,
                 struct error *error)
{
    struct buffer bytes = {0};
    if (!io_read_file(arena, session->directory, "network", MAX_PACKET_BYTES, &bytes)) {
        if (errno != ENOENT)
            return fail_errno(error, "cannot read %s/network", session->path);
        fields_add_number(arena, stored, "version", NETWORK_FILE_VERSION);
        return true;
    }
    return (fields_decode(arena, bytes.data, bytes.length, stored) &&
            fields_number(stored, "version", 0) == NETWORK_FILE_VERSION) ||
           fail(error,
                "%s/network is damaged, or a newer sbx wrote it; use that one, or remove the file "
                "to drop the added hosts and ports",
                session->path);
}

bool session_network_inherit(const struct session *parent, const struct session *forked,
                             struct error *error)
{
    struct arena *arena = parent->arena;
    const char *path = path_join(arena, forked->path, "network");
    struct buffer bytes = {0};
    fields stored = {0};
    fields kept = {0};
    if (!load(arena, parent, &stored, error))
        return false;
    vec_each (field, &stored)
        if (!text_equal(field->name, field_names[CHANGE_PUBLISH]))
            vec_push(arena, &kept, *field);
    fields_encode(arena, &kept, &bytes);
    return kept.count == 1 || /* only the version */
           io_replace_file(path, bytes.data, bytes.length, S_IRUSR | S_IWUSR) ||
           fail_errno(error, "cannot write %s", path);
}

/* Another program may have taken a port meanwhile, which must not keep the session from starting.
 * The newest item for a host port wins. */
static bool repeat_changes(struct session_network *network, struct error *error)
{
    for (size_t i = network->stored.count; i-- > 0;) {
        const struct field *field = &network->stored.items[i];
        enum change_kind kind = 0;
        struct error cause = {0};
        while (kind < CHANGE_KINDS && !text_equal(field->name, field_names[kind]))
            kind++;
        if (kind == CHANGE_PUBLISH && !publish_port(network, field->value, &cause))
            say("warning: %s is not published: %s", field->value,
                text_trim(network->supervisor->arena, cause.text));
        else if (kind < CHANGE_PUBLISH && !gateway_request_change(&network->gateway->channels, kind,
                                                                  field->value, -1, error))
            return false;
    }
    return true;
}

/* A client that is stopped must not hold up the server, so it misses what its socket cannot hold.
 */
static bool forward_event(void *context, const struct gateway_event *event)
{
    const struct session_network *network = context;
    bool delivered = false;
    vec_each (watcher, &network->watchers)
        delivered |= send(watcher->events, event, sizeof *event, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
    return delivered;
}

bool session_network_start(struct session_network *network, const struct session *session,
                           struct supervisor *s, fields *description, struct error *error)
{
    const struct network_plan *plan = &s->plan->gateway;
    *network = (struct session_network){session, s, supervisor_feature_state(s, &feature_proxy),
                                        .questions = supervisor_feature_state(s, &feature_ask)};
    if (!network_needs_gateway(plan))
        return true;
    network->gateway->forward = forward_event;
    network->questions->answered = store_answer;
    network->gateway->forward_context = network->questions->context = network;
    vec_each (ports, &plan->published)
        vec_push(s->arena, &network->published, *ports);
    fields_add_number(s->arena, description, "proxy", plan->proxy);
    fields_add_number(s->arena, description, "asks_terminal",
                      network->questions->asker.kind == ASKER_DELEGATE);
    return load(s->arena, session, &network->stored, error) && repeat_changes(network, error);
}

static bool is_readable(int fd)
{
    struct pollfd channel = {.fd = fd, .events = POLLIN};
    return system_poll(&channel, 1, 0) && channel.revents;
}

void session_network_prune(struct session_network *network)
{
    size_t kept = 0;
    network->questions->asker.delegate = -1;
    vec_each (watcher, &network->watchers) {
        if (is_readable(watcher->events)) { /* a client sends nothing here, so this is EOF */
            io_close(&watcher->events);
            io_close(&watcher->questions);
            continue;
        }
        if (watcher->questions >= 0) /* the newest client with a terminal is asked */
            network->questions->asker.delegate = watcher->questions;
        network->watchers.items[kept++] = *watcher;
    }
    network->watchers.count = kept;
}

/* A failure of the gateway is noticed again by feature_proxy. */
static void flush_events(struct gateway *gateway)
{
    for (int i = 0; i < MAX_FLUSH_READS; i++)
        if (!is_readable(gateway_fd(gateway)) || !gateway_read(gateway))
            return;
}

bool session_network_serve(struct session_network *network, const struct packet *packet,
                           int *client, int *fd)
{
    AUTO_ARENA struct arena arena = {0};
    struct error error = {0};
    strings items = fields_all(&arena, &packet->fields, "item");
    if (packet->kind == PACKET_ALLOW)
        allow_hosts(network, &items, &error);
    else if (packet->kind == PACKET_PUBLISH)
        publish_port(network, fields_get(&packet->fields, "item", ""), &error);
    else if (packet->kind == PACKET_WATCH || packet->kind == PACKET_FLUSH)
        flush_events(network->gateway);
    else
        return false;
    if (error.count > 0)
        protocol_refuse(*client, &error);
    else if (protocol_send(*client, &(struct packet){.kind = PACKET_ANSWER}, NULL, 0) &&
             packet->kind == PACKET_WATCH)
        vec_push(network->supervisor->arena, &network->watchers,
                 (struct network_watcher){io_take(client), io_take(fd)});
    return true;
}
