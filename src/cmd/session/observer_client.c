/* The side of `sbx session exec`; see observer.h. */
#include "cmd/session/observer.h"

#include "base/io.h"
#include "cmd/session/server.h"
#include "run/audit_file.h"

/* If the observer has gone, observer_collect says so. */
static void send_event(struct arena *arena, const struct observed *observed, const char *event,
                       fields members, int fd)
{
    fields_add(arena, &members, "event", event);
    protocol_send(observed->observer, &(struct packet){PACKET_OBSERVE, members}, &fd, fd >= 0);
}

static void on_message(void *observed, struct supervisor *s, const struct message *message, int *fd)
{
    if (message->kind != MESSAGE_LISTENER)
        return;
    send_event(s->arena, observed, "listener", (fields){0}, *fd);
    io_close(fd);
}

static void on_connection(void *observed, const struct gateway_connection *connection)
{
    AUTO_ARENA struct arena arena = {0};
    fields members = {0};
    fields_add(&arena, &members, "target", connection->target);
    fields_add_number(&arena, &members, "client_port", connection->client_port);
    fields_add_number(&arena, &members, "allowed", connection->allowed);
    if (connection->method) {
        fields_add(&arena, &members, "method", connection->method);
        fields_add(&arena, &members, "path", connection->path);
    }
    send_event(&arena, observed, "connection", members, -1);
}

static const struct feature hooks = {.message = on_message, .connection = on_connection};

static struct packet make_request(const struct supervisor *s, const struct report_file *audit)
{
    struct arena *arena = s->arena;
    struct packet request = {.kind = PACKET_OBSERVE};
    fields_add_all(arena, &request.fields, "argument", &s->spec->argv);
    fields_add_all(arena, &request.fields, "variable", &s->spec->environment);
    fields_add(arena, &request.fields, "workdir", s->spec->workdir);
    fields_add_number(arena, &request.fields, "changes", s->options->changes);
    fields_add_number(arena, &request.fields, "explain_denials", s->options->explain_denials);
    if (s->options->audit.file)
        fields_add(arena, &request.fields, "audit", s->options->audit.file);
    if (audit->path)
        fields_add(arena, &request.fields, "audit_path", audit->path);
    return request;
}

bool observer_start(const struct session *session, struct run_options *options,
                    struct supervisor *s, struct observed *observed)
{
    struct error *error = &s->outcome->error;
    struct report_file *audit = &observed->audit;
    struct spec filtered;
    fields answer;
    if (options->changes == LIST_NOTHING && !options->explain_denials && !options->audit.file)
        return true;
    if (!audit_file_open(s->arena, s->layers, NULL, options, audit, error))
        return false;
    struct packet request = make_request(s, audit);
    AUTO_CLOSE int observer = server_connect(session, &request, &audit->fd, audit->fd >= 0);
    if (observer < 0)
        return fail_errno(error, "cannot reach \"%s\"", session->name);
    if (!protocol_await(s->arena, observer, &answer, error))
        return false;
    if (!spec_receive(s->arena, observer, &filtered, NULL, 0))
        return fail(error, "the session ended before it answered");
    s->spec->options.observe = filtered.options.observe;
    s->spec->options.notifying = filtered.options.notifying;
    for (size_t i = 0; i < MAX_FILTERS; i++)
        s->spec->filters[i] = filtered.filters[i];
    options->changes = LIST_NOTHING;
    options->explain_denials = false;
    options->audit.file = NULL;
    observed->observer = io_take(&observer);
    vec_push(s->arena, &s->active, (struct active_feature){.hooks = &hooks, .state = observed});
    return true;
}

void observer_collect(struct supervisor *s, struct observed *observed)
{
    struct outcome *outcome = s->outcome;
    const struct exit_info *exit_info = &outcome->exit_info;
    struct error cause = {0};
    fields end = {0};
    fields results;
    audit_file_close(&observed->audit);
    if (observed->observer < 0)
        return;
    fields_add_number(s->arena, &end, "started", s->started);
    fields_add_number(s->arena, &end, "status", exit_info->status);
    fields_add_number(s->arena, &end, "exec_errno", exit_info->exec_errno);
    fields_add_number(s->arena, &end, "exists", exit_info->exists);
    send_event(s->arena, observed, "end", end, -1);
    vec_each (refusal, &outcome->refusals)
        refusal->survived = exit_info->status == 0 && !exit_info->exec_errno;
    if (protocol_await(s->arena, observed->observer, &results, &cause)) {
        observer_unpack(s->arena, &results, outcome);
    } else {
        fail_with(&outcome->error, "cannot tell what the command did", &cause);
        outcome->verdict = VERDICT_ERROR;
    }
    io_close(&observed->observer);
}
