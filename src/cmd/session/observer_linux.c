/* The observer of one command of a session; see observer.h. */
#include "cmd/session/observer.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "features/features.h"

#include <sys/wait.h>
#include <unistd.h>

struct command_observer {
    struct plan plan; /* the session's, with the command's arguments */
    struct spec spec;
    struct run_options options;
    struct report_file audit;
    struct outcome outcome;
    struct supervisor s;
    int client; /* -1 once it has its results, or has gone */
};

/* In the order of all_features. */
static const struct feature *const features[] = {&feature_audit, &feature_seccomp_notify,
                                                 &feature_changes};

static bool prepare(struct command_observer *o, const struct supervisor *server,
                    const fields *request)
{
    struct arena *arena = server->arena;
    o->plan = *server->plan;
    o->plan.spec.argv = fields_all(arena, request, "argument");
    o->plan.spec.environment = fields_all(arena, request, "variable");
    o->plan.spec.workdir = fields_get(request, "workdir", "/");
    o->plan.spec.options.in_session = true;
    o->spec = o->plan.spec;
    o->audit.path = fields_get(request, "audit_path", NULL);
    o->options =
        (struct run_options){.changes = (enum listing)fields_number(request, "changes", 0),
                             .explain_denials = fields_number(request, "explain_denials", 0),
                             .audit.file = fields_get(request, "audit", NULL)};
    o->s = (struct supervisor){.arena = arena,
                               .options = &o->options,
                               .layers = server->layers,
                               .outcome = &o->outcome,
                               .audit_file = &o->audit,
                               .policy = server->policy,
                               .plan = &o->plan,
                               .summary = server->summary,
                               .spec = &o->spec,
                               .launch.supervisor_end = -1,
                               .scratch = -1};
    for (size_t i = 0; i < COUNT(features); i++) {
        void *state = arena_alloc(arena, 1, features[i]->state_size);
        vec_push(arena, &o->s.active, (struct active_feature){features[i], state, 0});
        if (!features[i]->prepare(state, &o->s))
            return false;
    }
    return true;
}

/* From here on, notifications are answered but not recorded. */
static void stop_recording(struct command_observer *o)
{
    o->s.subscribers.count = 0;
    io_close(&o->client);
    io_close(&o->audit.fd);
}

static void send_results(struct command_observer *o, const fields *end)
{
    struct error *error = &o->outcome.error;
    o->s.started = fields_number(end, "started", 0);
    o->outcome.exit_info =
        (struct exit_info){.status = (int)fields_number(end, "status", 0),
                           .exec_errno = (int)fields_number(end, "exec_errno", 0),
                           .exists = fields_number(end, "exists", 0)};
    vec_each (feature, &o->s.active)
        if (feature->hooks != &feature_seccomp_notify)
            feature->hooks->finish(feature->state, &o->s);
    struct packet results = {PACKET_ANSWER, observer_pack(o->s.arena, &o->outcome)};
    if (error->count > 0 || !(protocol_send(o->client, &results, NULL, 0) ||
                              fail_errno(error, "cannot send the list of changes and refusals")))
        protocol_refuse(o->client, error);
    *error = (struct error){0};
}

static void read_event(struct command_observer *o, void *dispatcher)
{
    AUTO_ARENA struct arena arena = {0};
    struct packet packet = {0};
    int fds[PACKET_FDS] = {-1, -1, -1};
    const fields *members = &packet.fields;
    const char *event = protocol_receive(&arena, o->client, &packet, fds, &(struct error){0})
                            ? fields_get(members, "event", "")
                            : "";
    if (text_equal(event, "listener")) {
        feature_seccomp_notify.message(dispatcher, &o->s,
                                       &(struct message){.kind = MESSAGE_LISTENER}, fds);
    } else if (text_equal(event, "connection")) {
        feature_audit.connection(
            supervisor_feature_state(&o->s, &feature_audit),
            &(struct gateway_connection){fields_get(members, "target", ""),
                                         fields_get(members, "method", NULL),
                                         fields_get(members, "path", NULL),
                                         (uint16_t)fields_number(members, "client_port", 0),
                                         fields_number(members, "allowed", 0)});
    } else {
        if (text_equal(event, "end"))
            send_results(o, members);
        stop_recording(o);
    }
}

static void serve(struct command_observer *o)
{
    void *dispatcher = supervisor_feature_state(&o->s, &feature_seccomp_notify);
    while (o->outcome.error.count == 0) {
        struct pollfd fds[2] = {{.fd = o->client, .events = POLLIN}};
        feature_seccomp_notify.poll(dispatcher, &fds[1], &(nanos){NEVER});
        if ((fds[0].fd < 0 && fds[1].fd < 0) || !system_poll(fds, COUNT(fds), NEVER))
            return;
        feature_seccomp_notify.event(dispatcher, &o->s, &fds[1]);
        if (fds[0].revents)
            read_event(o, dispatcher);
    }
}

static _Noreturn void become_observer(const struct supervisor *server, const fields *request,
                                      int client, int audit_fd)
{
    struct command_observer o = {.audit.fd = audit_fd, .client = client};
    struct error *error = &o.outcome.error;
    const int own[] = {client, audit_fd};
    if ((io_close_others(own, COUNT(own)) || fail_errno(error, "cannot close descriptors")) &&
        prepare(&o, server, request) &&
        protocol_send(client, &(struct packet){.kind = PACKET_ANSWER}, NULL, 0) &&
        spec_send(client, &o.spec, NULL, 0))
        serve(&o);
    if (error->count > 0)
        protocol_refuse(o.client, error);
    _exit(0);
}

/* It forks twice, so that the server has no child to reap later. */
void observer_fork(const struct supervisor *server, const struct packet *request, int client,
                   int audit_fd)
{
    struct error error = {0};
    pid_t child = fork();
    pid_t last = child == 0 ? fork() : child;
    if (last == 0)
        become_observer(server, &request->fields, client, audit_fd);
    if (last < 0) {
        error_add(&error, true, "cannot start a process to observe the command");
        protocol_refuse(client, &error);
    }
    if (child == 0)
        _exit(0);
    if (child > 0)
        waitpid(child, NULL, 0);
}
