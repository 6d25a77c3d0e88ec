/* What an audited run did; see activity.h. */
#include "features/audit/activity.h"

#include "base/io.h"
#include "base/json.h"
#include "plan/scratch_home.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_SET_BYTES = 128 << 20,
    ENTRY_BYTES = 96 /* that Jansson needs besides the text */
};

bool activity_open(struct activity *activity, const struct plan *plan,
                   const struct audit_options *options, struct report_file *file,
                   struct error *error)
{
    *activity = (struct activity){.plan = plan, .options = options};
    for (size_t i = 0; i < TEXT_SETS; i++)
        activity->sets[i] = json_object();
    return audit_log_open(&activity->log, plan, options, file, error);
}

/* Returns whether the text is new. Once the sets are full, every text that they lack is new. */
static bool add_to(struct activity *activity, enum text_set set, const char *text)
{
    if (json_object_get(activity->sets[set], text))
        return false;
    if (activity->set_bytes < MAX_SET_BYTES) {
        activity->set_bytes += strlen(text) + ENTRY_BYTES;
        json_object_set_new_nocheck(activity->sets[set], text, json_null());
    } else if (activity->options->lists_paths || set <= SET_HOSTS) {
        audit_log_drop(&activity->log, "the command used too many paths or hosts to list");
    }
    return true;
}

/* The NStgid line lists a process's id in each PID namespace, from the supervisor's down. */
static pid_t id_inside(const struct plan *plan, const char *status)
{
    const char *line = strstr(status, "\nNStgid:");
    char *rest = NULL;
    long id = line ? strtol(line + strlen("\nNStgid:"), &rest, 10) : 0;
    return (pid_t)(line && plan->backend->mounts ? strtol(rest, NULL, 10) : id);
}

static bool read_status(struct arena *arena, long pid, char *text, size_t size)
{
    return io_read_small(AT_FDCWD, text_format(arena, "/proc/%ld/status", pid), text, size);
}

const struct process *activity_process(struct arena *arena, const struct plan *plan,
                                       struct watched_call *call)
{
    struct process *process = &call->process;
    char status[8192];
    char program[PATH_MAX];
    if (process->pid || !call->thread || !read_status(arena, call->thread, status, sizeof status))
        return process;
    process->pid = id_inside(plan, status);
    const char *parent = strstr(status, "\nPPid:");
    if (parent &&
        read_status(arena, strtol(parent + strlen("\nPPid:"), NULL, 10), status, sizeof status))
        process->parent = id_inside(plan, status);
    ssize_t length =
        readlink(text_format(arena, "/proc/%d/exe", call->thread), program, sizeof program);
    process->program = length > 0 ? text_slice(arena, program, (size_t)length) : NULL;
    return process;
}

static void record(struct arena *arena, struct activity *activity, struct watched_call *call,
                   const char *event, bool allowed, json_t *fields)
{
    if (call->violates)
        json_object_set_new(fields, "violation", json_true());
    audit_log_write(&activity->log, event, activity_process(arena, activity->plan, call), allowed,
                    fields);
}

static json_t *one_field(struct arena *arena, const struct activity *activity, const char *name,
                         const char *text)
{
    return json_pack("{s:o}", name, audit_log_text(arena, &activity->log, text));
}

static json_t *exec_fields(struct arena *arena, const struct activity *activity,
                           const struct watched_call *call, const char *path)
{
    json_t *fields = one_field(arena, activity, "path", path);
    json_t *argv = json_array();
    vec_each (word, call->argv)
        json_array_append_new(argv, audit_log_text(arena, &activity->log, *word));
    json_object_set_new(fields, "argv", argv);
    if (call->argv_truncated)
        json_object_set_new(fields, "argv_truncated", json_true());
    return fields;
}

static json_t *connect_fields(struct arena *arena, const struct activity *activity,
                              const char *target)
{
    struct endpoint endpoint;
    if (*target != '/' && *target != '@' && endpoint_parse(target, strlen(target), 0, &endpoint))
        return json_pack("{s:o, s:i}", "host", audit_log_text(arena, &activity->log, endpoint.host),
                         "port", endpoint.port);
    if (*target != '/' && *target != '@') /* a name that was looked up */
        return json_pack("{s:o, s:n}", "host", audit_log_text(arena, &activity->log, target),
                         "port");
    return json_pack("{s:n, s:n, s:o}", "host", "port", "socket",
                     audit_log_text(arena, &activity->log, target));
}

static void count_violation(struct arena *arena, struct activity *activity,
                            struct watched_call *call, const char *action, const char *target)
{
    if (!call->violates || activity->violations++ > 0)
        return;
    const struct process *process = activity_process(arena, activity->plan, call);
    struct arena *run_arena = activity->plan->arena;
    const char *who = process->program
                          ? text_format(arena, "%s (pid %d)", process->program, process->pid)
                          : "the command";
    activity->first_violation =
        audit_log_redact(run_arena, &activity->log,
                         text_format(run_arena, "%s tried to %s %s", who, action, target));
}

void activity_refusal(struct arena *arena, struct activity *activity, struct watched_call *call,
                      const char *kind, const char *target, bool allowed)
{
    bool connects = text_equal(kind, "network") || text_equal(kind, "socket");
    count_violation(arena, activity, call, call->argv ? "run" : connects ? "reach" : kind, target);
    if (call->filtered)
        record(arena, activity, call, "syscall", allowed,
               one_field(arena, activity, "name", call->filtered));
    else if (call->argv)
        record(arena, activity, call, "exec", allowed, exec_fields(arena, activity, call, target));
    else if (connects)
        record(arena, activity, call, "connect", allowed, connect_fields(arena, activity, target));
    else
        record(arena, activity, call, text_equal(kind, "command") ? "read" : kind, allowed,
               one_field(arena, activity, text_equal(kind, "syscall") ? "name" : "path", target));
}

/* Whether a path is in the home directory, and outside the project and the caches. */
static bool is_personal(const struct plan *plan, const char *path, const struct rule *rule)
{
    const char *home = plan->view.home;
    return home && !rule->is_project && path_within(path, home) && rule->source &&
           !path_within(path, plan->policy->layers->project) &&
           !(rule->setting && rule->setting->key == KEY_CACHE) &&
           !scratch_home_is_cache(path_rest(path, home));
}

bool activity_wants_read(const struct activity *activity, const char *path, const struct rule *rule)
{
    return activity->options->lists_paths || is_personal(activity->plan, path, rule);
}

void activity_read(struct arena *arena, struct activity *activity, struct watched_call *call,
                   const char *path, const struct rule *rule)
{
    if (activity->options->lists_paths)
        add_to(activity, SET_READ, path);
    if (!call->argv && is_personal(activity->plan, path, rule) &&
        add_to(activity, SET_LOGGED_READS, path))
        record(arena, activity, call, "read", true, one_field(arena, activity, "path", path));
}

void activity_write(struct arena *arena, struct activity *activity, struct watched_call *call,
                    const char *path, const struct rule *rule)
{
    bool in_overlay = rule->kind == MOUNT_OVERLAY;
    bool logged = rule->kind == MOUNT_WRITE || rule_is_user_overlay(rule) ||
                  (in_overlay && is_personal(activity->plan, path, rule));
    if (!(logged || activity->options->lists_paths) || !add_to(activity, SET_WRITTEN, path) ||
        !logged)
        return;
    json_t *fields = one_field(arena, activity, "path", path);
    if (in_overlay)
        json_object_set_new(fields, "overlay", json_true());
    record(arena, activity, call, "write", true, fields);
}

void activity_links(struct activity *activity, const struct resolved *found)
{
    if (activity->options->lists_paths)
        vec_each (link, &found->links)
            add_to(activity, SET_LINKS, link->path);
}

void activity_exec(struct arena *arena, struct activity *activity, struct watched_call *call,
                   const char *path)
{
    add_to(activity, SET_PROGRAMS, audit_log_redact(arena, &activity->log, path));
    record(arena, activity, call, "exec", true, exec_fields(arena, activity, call, path));
}

void activity_connect(struct arena *arena, struct activity *activity, struct watched_call *call,
                      const char *target)
{
    if (*target != '/')
        add_to(activity, SET_HOSTS, audit_log_redact(arena, &activity->log, target));
    record(arena, activity, call, "connect", true, connect_fields(arena, activity, target));
}

void activity_note_client(struct arena *arena, struct activity *activity, struct watched_call *call,
                          const char *key)
{
    const struct process *process = activity_process(arena, activity->plan, call);
    json_object_set_new(activity->sets[SET_CLIENTS], key,
                        json_pack("[i, i, o]", process->pid, process->parent,
                                  audit_log_text(arena, &activity->log, process->program)));
}

void activity_gateway(struct activity *activity, const struct gateway_connection *connection)
{
    AUTO_ARENA struct arena arena = {0};
    const char *target = connection->target;
    bool udp = !strchr(target, ':') && activity->plan->backend->mounts;
    const json_t *client =
        json_object_get(activity->sets[SET_CLIENTS],
                        connection->client_port ? text_format(&arena, "%s%u", udp ? "udp " : "",
                                                              connection->client_port)
                                                : target);
    struct watched_call call = {.process = {(pid_t)json_integer_value(json_array_get(client, 0)),
                                            (pid_t)json_integer_value(json_array_get(client, 1)),
                                            json_string_value(json_array_get(client, 2))},
                                .violates = !connection->allowed};
    json_t *fields = connect_fields(&arena, activity, target);
    if (connection->method) {
        json_object_set_new(fields, "method",
                            audit_log_text(&arena, &activity->log, connection->method));
        json_object_set_new(fields, "path",
                            audit_log_text(&arena, &activity->log, connection->path));
    }
    if (connection->allowed)
        add_to(activity, SET_HOSTS, audit_log_redact(&arena, &activity->log, target));
    else if (add_to(activity, SET_REFUSED_TARGETS, target) && activity->set_bytes < MAX_SET_BYTES)
        json_object_set_new(activity->sets[SET_REFUSED_TARGETS], target,
                            json_text(call.process.program));
    count_violation(&arena, activity, &call, "reach", target);
    record(&arena, activity, &call, "connect", connection->allowed, fields);
}

/* Records a network refusal that another feature has listed without reporting its connection. */
void activity_unreported_refusal(struct activity *activity, const struct refusal *refusal)
{
    if (text_equal(refusal->kind, "network") &&
        !json_object_get(activity->sets[SET_REFUSED_TARGETS], refusal->target))
        activity_gateway(activity, &(struct gateway_connection){.target = refusal->target});
}

static strings list_of(const struct activity *activity, enum text_set set)
{
    struct arena *arena = activity->plan->arena;
    strings texts = {0};
    const char *text = NULL;
    json_t *unused = NULL;
    json_object_foreach(activity->sets[set], text, unused)
    {
        vec_push(arena, &texts, text_copy(arena, text));
    }
    return texts;
}

static void complete_refusal(const struct activity *activity, struct refusal *refusal)
{
    struct arena *arena = activity->plan->arena;
    const json_t *program = json_object_get(activity->sets[SET_REFUSED_TARGETS], refusal->target);
    refusal->violation |= program != NULL;
    if (json_is_string(program))
        refusal->program = text_copy(arena, json_string_value(program));
    refusal->target = audit_log_redact(arena, &activity->log, refusal->target);
}

void activity_close(struct activity *activity, struct outcome *outcome)
{
    struct arena *arena = activity->plan->arena;
    struct audit_log *log = &activity->log;
    struct audit_result *result = &outcome->audit;
    audit_log_close(log, &outcome->error);
    *result = (struct audit_result){.known = true,
                                    .records = log->records,
                                    .dropped = log->dropped,
                                    .programs = list_of(activity, SET_PROGRAMS),
                                    .hosts = list_of(activity, SET_HOSTS)};
    if (activity->options->lists_paths) {
        result->read = list_of(activity, SET_READ);
        result->written = list_of(activity, SET_WRITTEN);
        result->links = list_of(activity, SET_LINKS);
    }
    vec_each (refusal, &outcome->refusals)
        complete_refusal(activity, refusal);
    for (size_t i = 0; i < TEXT_SETS; i++)
        json_decref(activity->sets[i]);

    const char *loss =
        log->dropped ? text_format(arena, "the audit dropped %" PRIu64 " record%s: %s",
                                   log->dropped, log->dropped == 1 ? "" : "s", log->drop_cause)
                     : NULL;
    if (loss)
        vec_push(arena, &outcome->warnings, loss);
    if (activity->options->fail_on_denial)
        result->denial = activity->violations > 1
                             ? text_format(arena, "%s (the first of %" PRIu64 " denials)",
                                           activity->first_violation, activity->violations)
                         : activity->violations ? activity->first_violation
                                                : loss;
}
