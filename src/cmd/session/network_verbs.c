/* The verbs allow and publish; see verb.h. They run outside the sandbox. The server makes the
 * change and stores it; see network.h. */
#include "cmd/session/verb.h"

#include "base/io.h"
#include "base/json.h"
#include "cmd/session/server.h"

/* A stopped session is started, because only its plan can tell whether the change is possible. */
static bool request_change(struct session *session, const struct arguments *arguments,
                           enum packet_kind kind, const strings *items, struct error *error)
{
    bool quiet = arguments->values[OPTION_QUIET] != NULL;
    struct packet request = {.kind = kind};
    fields record;
    fields answer;
    fields_add_all(session->arena, &request.fields, "item", items);
    if (!session_lock(session, error))
        return false;
    if (!session_has_server(session, &(pid_t){0})) {
        if (!session_stop(session, error) || !session_read_record(session, &record, error) ||
            !server_start(session, &record, quiet, error))
            return false;
        if (!quiet)
            say("the session had stopped, and starts again");
    }
    AUTO_CLOSE int server = server_connect(session, &request, NULL, 0);
    if (server < 0)
        return fail_errno(error, "cannot reach \"%s\"", session->name);
    return protocol_await(session->arena, server, &answer, error);
}

static bool names_loopback(const struct host_rule *rule)
{
    struct endpoint address = endpoint_from_bytes(AF_INET6, &rule->cidr.base, rule->port);
    return rule->kind == RULE_CIDR ? endpoint_is_loopback(&address)
                                   : rule->kind == RULE_NAME && text_equal(rule->name, "localhost");
}

bool session_allow(struct session *session, const struct arguments *arguments, struct error *error)
{
    strings hosts = session_operands(arguments);
    if (hosts.count == 0)
        return fail(error, "session allow needs a host, as in `sbx session allow %s example.org`",
                    session->name);
    const char *loopback = NULL;
    vec_each (host, &hosts) {
        struct host_rule rule = {0};
        if (network_parse_host(session->arena, *host, &rule, error) && names_loopback(&rule))
            loopback = *host;
    }
    if (error->count > 0 || !request_change(session, arguments, PACKET_ALLOW, &hosts, error))
        return false;
    /* NO_PROXY and the listeners on the session's loopback are fixed by its policy. */
    if (loopback)
        say("warning: the session has its own loopback, so an added %s is reached only through the "
            "proxy: run exec with `-e no_proxy= -e NO_PROXY=`, or open a session with --allow-port",
            loopback);
    return !arguments->verb_values[VALUE_JSON] ||
           session_print_json(session->arena, json_pack("{s:o}", "allowed", json_texts(&hosts)));
}

bool session_publish(struct session *session, const struct arguments *arguments,
                     struct error *error)
{
    strings items = session_operands(arguments);
    struct published_port ports;
    if (items.count == 0)
        return fail(error, "session publish needs a port, as in `sbx session publish %s 8000`",
                    session->name);
    return network_parse_publish(items.items[0], &ports, error) &&
           request_change(session, arguments, PACKET_PUBLISH, &items, error) &&
           (!arguments->verb_values[VALUE_JSON] ||
            session_print_json(session->arena, json_pack("{s:i, s:i}", "host_port", ports.host,
                                                         "port", ports.inside)));
}
