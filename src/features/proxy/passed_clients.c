/* Serves the connections that the supervisor passes to the gateway; see socket_notify.h. */
#include "features/proxy/socket_notify.h"

#include "base/io.h"
#include "features/proxy/dns_stub.h"
#include "features/proxy/proxy_server.h"
#include "policy/network_decision.h"

#include <string.h>

bool passed_clients_is_channel(int fd)
{
    struct sockaddr_storage own = {0};
    return getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0 &&
           own.ss_family == AF_UNIX;
}

int passed_clients_receive(int channel, struct endpoint *target)
{
    struct passed_client passed;
    int fd = -1;
    if (io_receive(channel, &passed, sizeof passed, &fd, 1))
        *target = endpoint_from_bytes(AF_INET6, &passed.address, passed.port);
    else
        io_close(&fd);
    return fd;
}

/* Over TCP, each DNS message follows its length in two bytes (RFC 1035, section 4.2.2). */
static void serve_lookups(struct gateway_state *state, struct peer *client)
{
    enum {
        PREFIX = 2
    };
    union socket_address from = {0};
    if (getpeername(client->fd, &from.any, &(socklen_t){sizeof from}) < 0)
        return;
    nanos deadline = clock_now() + state->limits.head_time;
    for (;;) {
        const uint8_t *bytes = (const uint8_t *)peer_bytes(client);
        size_t length = peer_pending(client) < PREFIX ? 0 : (size_t)(bytes[0] << 8 | bytes[1]);
        if (peer_pending(client) < PREFIX + length) {
            if (length > DNS_MAX_BYTES || !peer_fill(state, client, deadline))
                return;
            continue;
        }
        uint8_t response[PREFIX + DNS_MAX_BYTES];
        size_t size = dns_stub_answer(state, bytes + PREFIX, length, ntohs(from.v4.sin_port),
                                      response + PREFIX);
        client->start += PREFIX + length;
        response[0] = (uint8_t)(size >> 8);
        response[1] = (uint8_t)size;
        if (size == 0 || !peer_send(state, client, response, PREFIX + size))
            return;
        deadline = clock_now() + state->limits.head_time;
    }
}

/* The command reads the host's /etc/hosts, so it may connect to a listed address without asking the
 * DNS stub. Returns the first allowed name of that address, or else its first name, so that the
 * refusal names it. If deny_host refuses the address, it is returned unchanged. If a rule allows
 * it, it is replaced only by a name that has a secret or an allow_request. proxy_connect resolves
 * and checks the name like any other. */
static struct endpoint name_in_hosts_file(const struct network_plan *plan,
                                          const struct endpoint *address)
{
    AUTO_ARENA struct arena arena = {0};
    struct endpoint first = *address;
    struct access_refusal refusal = access_check_target(&arena, plan, address);
    bool allowed = !refusal.reason;
    if (!address->numeric || (!allowed && !refusal.allow) || (allowed && !plan->trust.directory))
        return first;
    AUTO_FCLOSE FILE *hosts = fopen("/etc/hosts", "re");
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; hosts && getline(&line, &size, hosts) > 0;) {
        struct endpoint word;
        char *rest = NULL;
        line[strcspn(line, "#")] = '\0';
        const char *text = strtok_r(line, " \t\r\n", &rest);
        if (!text || !endpoint_parse_host(text, strlen(text), &word) ||
            !text_equal(word.host, address->host))
            continue;
        while ((text = strtok_r(NULL, " \t\r\n", &rest))) {
            if (!endpoint_parse_host(text, strlen(text), &word))
                continue;
            word.port = address->port;
            if (!access_check_target(&arena, plan, &word).reason &&
                (!allowed || access_is_inspected(plan, &word)))
                return word;
            first = first.numeric && !allowed ? word : first;
        }
    }
    return first;
}

void passed_clients_serve(struct gateway_state *state, struct peer *client, struct peer *server,
                          const struct endpoint *target)
{
    if (target->port == DNS_PORT) {
        serve_lookups(state, client);
    } else if (target->port == state->plan->proxy_port && text_equal(target->host, "127.0.0.1")) {
        proxy_serve(state, client, server);
    } else {
        struct endpoint named = dns_stub_target(state, target);
        named = name_in_hosts_file(state->plan, &named);
        proxy_serve_target(state, client, server, &named);
    }
}
