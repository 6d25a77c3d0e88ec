/* sbx session exec: supervises one command, whose init the session's PID 1 starts. Runs outside the
 * sandbox and trusts the server. It loads no policy and makes no plan; see exec_spec.h. */
#include "cmd/session/verb.h"

#include "base/io.h"
#include "cmd/session/command_cgroup.h"
#include "cmd/session/detach.h"
#include "cmd/session/exec_spec.h"
#include "cmd/session/observer.h"
#include "cmd/session/server.h"
#include "cmd/verbs.h"
#include "features/features.h"
#include "features/overlay/review.h"
#include "policy/value.h"
#include "run/supervisor.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ALLOWED = 1U << OPTION_SHELL | 1U << OPTION_STDIN | 1U << OPTION_STDOUT | 1U << OPTION_STDERR |
              1U << OPTION_REPORT | 1U << OPTION_REPORT_FD | 1U << OPTION_SUMMARY |
              1U << OPTION_CAPTURE | 1U << OPTION_QUIET | 1U << OPTION_CHANGES |
              1U << OPTION_ALL_CHANGES | 1U << OPTION_ARTIFACTS | 1U << OPTION_EXPLAIN_DENIALS |
              1U << OPTION_AUDIT
};

enum {
    EXEC_DETACH,
    EXEC_JSON
};

static const struct run_option own_options[] = {
    [EXEC_DETACH] = {"detach", 0, NULL, "run it as a background job, and print the job's id"},
    [EXEC_JSON] = {"json", 0, NULL, "print the report, with the output in it; or the job's id"},
    {0}};

struct exec {
    struct arena arena;
    struct session session;
    struct arguments arguments;
    struct run_options options;
    struct policy_layers layers;
    struct spec spec;
    struct supervisor supervisor;
    struct outcome outcome;
    struct detached detached;
    struct observed observed;
    struct command_cgroup cgroup;
    int channel;
};

static const char usage[] =
    "session exec needs a name and then a command, as in `sbx session exec work -- make`";

static void check_arguments(const struct exec *e, struct error *error)
{
    session_refuse_options("exec", &e->arguments, ALLOWED, error);
    vec_each (override, &e->arguments.request.overrides)
        if (!exec_params_allow(override->key))
            error_add(error, false,
                      "session exec does not take %s, which holds for a whole session; give it to "
                      "`sbx session open`",
                      override->name);
    if (e->options.argv.count == 0)
        error_add(error, false, "%s", usage);
}

static void apply_own_options(struct exec *e, struct error *error)
{
    const char **values = e->arguments.values;
    if (e->arguments.verb_values[EXEC_DETACH]) {
        if (values[OPTION_CAPTURE] || values[OPTION_REPORT_FD] ||
            (values[OPTION_REPORT] && text_equal(values[OPTION_REPORT], "-")))
            error_add(error, false,
                      "--detach does not go with --capture, --report-fd or --report -; use "
                      "`sbx session logs` and `sbx session wait --json`");
        /* The job would keep a pipe of its caller's open. */
        else if (!io_close_others(NULL, 0))
            error_add(error, true, "cannot close descriptors");
    } else if (e->arguments.verb_values[EXEC_JSON]) {
        if (values[OPTION_REPORT] || values[OPTION_REPORT_FD])
            error_add(error, false, "--json is --capture --report -, so name no other report");
        values[OPTION_CAPTURE] = "";
        values[OPTION_REPORT] = "-";
        values[OPTION_REPORT_FD] = NULL;
    }
}

static int help(const char *verb)
{
    AUTO_ARENA struct arena arena = {0};
    VEC(struct run_option) taken = {0};
    for (const struct run_option *own = own_options; own->name; own++)
        vec_push(&arena, &taken, *own);
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (ALLOWED >> id & 1)
            vec_push(&arena, &taken, *arguments_option(id));
    for (enum key_id id = 0; id < KEY_COUNT; id++)
        if (exec_params_allow(id))
            vec_push(&arena, &taken,
                     (struct run_option){key_flag(&arena, id) + strlen("--"), key_get(id)->letter,
                                         value_placeholder(&arena, id), key_get(id)->help});
    vec_push(&arena, &taken, (struct run_option){0});
    return session_help(verb, taken.items);
}

static bool restart(struct exec *e, struct error *error)
{
    struct session *session = &e->session;
    struct error cause = {0};
    fields record;
    /* A server that no longer listens may not have exited yet. */
    if (!session_stop(session, error) || !session_read_record(session, &record, error))
        return false;
    if (!server_start(session, &record, !e->options.notify, &cause))
        return fail_with(error, text_format(&e->arena, "cannot start \"%s\" again", session->name),
                         &cause);
    if (e->options.notify)
        e->options.notify("the session had stopped, and starts again; its overlays are as they "
                          "were, but its processes and temporary files are gone");
    return true;
}

static bool try_connect(struct exec *e)
{
    e->channel = server_connect(&e->session, &(struct packet){.kind = PACKET_EXEC}, NULL, 0);
    return e->channel >= 0 || (errno != ECONNREFUSED && errno != ENOENT);
}

static bool connect_or_restart(struct exec *e, fields *description, struct error *error)
{
    if (!try_connect(e)) {
        bool going = session_lock(&e->session, error) && (try_connect(e) || restart(e, error));
        if (going && e->channel < 0)
            try_connect(e);
        int cause = errno;
        session_unlock(&e->session);
        errno = cause;
        if (!going)
            return false;
    }
    return (e->channel >= 0 || fail_errno(error, "cannot reach \"%s\"", e->session.name)) &&
           protocol_await(&e->arena, e->channel, description, error) &&
           (spec_receive(&e->arena, e->channel, &e->spec, NULL, 0) ||
            fail(error, "the session ended before it answered"));
}

static bool send_command(struct exec *e, struct streams *streams, struct error *error)
{
    int fds[COMMAND_FDS] = {e->cgroup.directory, e->cgroup.procs};
    size_t count = e->cgroup.path ? CGROUP_FDS : 0;
    vec_each (mapping, &e->spec.fds)
        if (mapping->fd != FD_TERMINAL)
            fds[count++] = mapping->fd;
    /* Ignore EPIPE: the session may have sent an error before closing. */
    bool sent = spec_send(e->channel, &e->spec, fds, count) || errno == EPIPE ||
                fail_errno(error, "cannot send the command");
    e->spec.private_tmp = ""; /* it is inside the sandbox, where the command's init removes it */
    streams_launched(streams);
    return sent;
}

/* Passes the outputs that are still open to the server. With no reader, a background process would
 * get SIGPIPE at its next write. */
static void hand_over_outputs(struct exec *e, struct supervisor *s)
{
    struct error ignored = {0};
    fields answer;
    if (s->still_written.count == 0)
        return;
    AUTO_CLOSE int server = server_connect(&e->session, &(struct packet){.kind = PACKET_DRAIN},
                                           s->still_written.items, s->still_written.count);
    if (server >= 0)
        protocol_await(&e->arena, server, &answer, &ignored);
    vec_each (fd, &s->still_written)
        io_close(fd);
}

/* No mount protects such a file, so any process left in the session can change it. */
static void warn_if_changeable(struct exec *e, const char *file, const char *alternative)
{
    struct error ignored = {0};
    fields listed;
    if (!server_request(&e->session, PACKET_PS, NULL, &listed, &ignored) || listed.count > 0)
        vec_push(&e->arena, &e->outcome.warnings,
                 text_format(&e->arena,
                             "the session still has processes, and they can change the %s's file; "
                             "use %sa directory that the session cannot write",
                             file, alternative));
}

static bool is_exposed(struct exec *e, const fields *description, const char *path)
{
    strings writable = path ? fields_all(&e->arena, description, "writable") : (strings){0};
    return writable_dirs_contain(&writable, path);
}

static void supervise(struct exec *e, const fields *description, struct error *error)
{
    __attribute__((cleanup(streams_close))) struct streams streams;
    struct supervisor *s = &e->supervisor;
    s->streams = &streams;
    s->launch.supervisor_end = e->channel;
    e->options.no_spools = fields_number(description, "no_spools", 0);
    e->options.spool_directory = path_join(&e->arena, e->session.path, "spools");
    if (streams_open_inputs(s, &(struct plan_request){0}) && streams_open_outputs(s) &&
        session_network_watch(&e->session, description, s, error) &&
        observer_start(&e->session, &e->options, s, &e->observed) &&
        command_cgroup_open(description, s, &e->cgroup) && attempt_prepare(s) &&
        send_command(e, &streams, error))
        supervisor_watch(s);
    /* An init that has reported keeps the artifacts until the channel is closed. */
    if (!s->reported)
        io_close(&e->channel);
    command_cgroup_close(&e->cgroup);
    /* If the wait to open a FIFO timed out or was interrupted, the verdict is already set. */
    if (!s->reported && error->count == 0 && e->outcome.verdict == VERDICT_ERROR)
        error_add(error, false,
                  "the session was stopped or closed, or a process in it killed or stopped a "
                  "command's init; either way, all of its processes were killed");
    attempt_conclude(s);
    io_close(&e->channel);
    observer_collect(s, &e->observed);
    if (e->outcome.verdict == VERDICT_SIGNAL && e->outcome.exit_info.killed_by_owner)
        vec_push(
            &e->arena, &e->outcome.notices,
            "the command was ended from outside, as by `sbx session kill`, stop, apply or close");
    hand_over_outputs(e, s);
}

static void note_start(void *detached, struct supervisor *s, const struct message *message, int *fd)
{
    (void)s;
    (void)fd;
    if (message->kind == MESSAGE_STARTED)
        detach_note_start(detached, (pid_t)message->value);
}

/* Runs the command if `ready`, and reports in either case. Returns sbx's exit status. */
static int run_and_report(struct exec *e, const fields *description, bool ready,
                          struct report_file *report)
{
    struct error *error = &e->outcome.error;
    int fd = e->options.report_fd;
    /* Look up the path now: the command may rename or remove the file. */
    bool exposed = ready && fd >= 0 && is_exposed(e, description, io_path_of(&e->arena, fd));
    nanos began = clock_read(CLOCK_REALTIME);
    if (ready) {
        overlay_state_note_copies(session_overlay_state(&e->session), 0);
        supervise(e, description, error);
    }
    io_close(&e->channel);
    if (ready)
        overlay_state_note_copies(session_overlay_state(&e->session), began);
    if (exposed)
        warn_if_changeable(e, "report", "--report -, or ");
    if (is_exposed(e, description, e->observed.audit.path))
        warn_if_changeable(e, "audit", "");
    if (e->options.notify && e->session.directory >= 0)
        session_print_notes(&e->session);
    return report_and_exit_status(&e->arena, &e->arguments, &e->outcome, report);
}

/* Returns twice: in the caller once the job has started, and in the job once it has ended. */
static int run_as_job(struct exec *e, const fields *description, struct report_file *report)
{
    static const struct feature hooks = {.message = note_start};
    pid_t job = detach_fork(&e->session, &e->options.argv, &e->detached, &e->outcome.error);
    if (job > 0) {
        io_close(&e->channel);
        return detach_await_start(&e->session, &e->detached, job, e->supervisor.signals,
                                  e->arguments.verb_values[EXEC_JSON]);
    }
    e->options.own_feature = &hooks;
    e->options.own_state = &e->detached;
    int status = run_and_report(e, description, job == 0, report);
    if (job == 0)
        detach_note_end(&e->arena, &e->detached, &e->outcome, status);
    return status;
}

int session_exec(int argc, char **argv)
{
    struct exec e = {.session = NO_SESSION,
                     .observed = {-1, {.fd = -1}},
                     .cgroup = {NULL, -1, -1},
                     .channel = -1};
    struct error *error = &e.outcome.error;
    const char *name = argc > 1 && argv[1][0] != '-' ? argv[1] : NULL;
    int skipped = name != NULL;

    /* Each step goes on after an error, so that a report is written whenever one was asked for. */
    if (arguments_parse(&e.arena, argc - skipped, argv + skipped, own_options, false, &e.arguments,
                        error) &&
        e.arguments.values[OPTION_HELP]) {
        arena_release(&e.arena);
        return help(argv[0]);
    }
    if (!name)
        error_add(error, false, "%s", usage);
    apply_own_options(&e, error);
    if (arguments_for_run(&e.arena, &e.arguments, &e.options, error) && error->count == 0)
        check_arguments(&e, error);
    note_closed_descriptors(&e.arena, &e.options, false);
    if (e.arguments.verb_values[EXEC_DETACH]) /* a job has a report even if none was named */
        e.arguments.values[OPTION_ARTIFACTS] = NULL;
    fields description = {0};

    struct report_file report;
    layers_locate(&e.arena, &e.layers, error);
    e.supervisor = (struct supervisor){.arena = &e.arena,
                                       .options = &e.options,
                                       .features = all_features,
                                       .layers = &e.layers,
                                       .outcome = &e.outcome,
                                       .began = clock_now(),
                                       .spec = &e.spec,
                                       .scratch = -1};
    if (name && error->count == 0 && session_find(&e.arena, name, &e.session, error) &&
        connect_or_restart(&e, &description, error)) {
        exec_params_read(&description, &e.supervisor, &e.options);
        layers_add(&e.arena, &e.arguments.request, &e.layers, error);
        exec_params_apply(&e.layers, &e.supervisor, error);
    }
    e.supervisor.signals = supervisor_watch_signals();
    if (e.supervisor.signals < 0)
        error_add(error, true, "cannot watch signals");
    e.options.report_wait = &(struct fifo_wait){
        &e.outcome, e.supervisor.signals,
        error->count == 0 ? e.spec.options.limits.timeout : UNLIMITED, clock_now()};
    bool ready = report_open_requested(&e.arena, &e.arguments, &e.layers, NULL, &e.options, &report,
                                       error) &&
                 error->count == 0;
    int status = ready && e.arguments.verb_values[EXEC_DETACH]
                     ? run_as_job(&e, &description, &report)
                     : run_and_report(&e, &description, ready, &report);
    session_release(&e.session);
    arena_release(&e.arena);
    return status;
}
