/* One launch of one plan; see attempt.h. Runs in the supervisor. */
#include "run/attempt.h"

#include "base/io.h"
#include "base/system.h"
#include "run/cgroup.h"
#include "run/discards.h"
#include "run/postrun.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool open_gateway(struct supervisor *s, struct error *error)
{
    int socket_broker[2];
    if (!s->plan->backend->mounts)
        return !s->plan->gateway.proxy ||
               gateway_start_on_host(&s->gateway, s->plan->arena, &s->plan->gateway,
                                     &s->plan->spec.environment, &s->launch.proxy_port, error);
    if (!network_needs_gateway(&s->plan->gateway))
        return true;
    if (!io_channel(socket_broker))
        return fail_errno(error, "cannot make a channel for the gateway");
    AUTO_CLOSE int outer = socket_broker[0];
    s->launch.fds.socket_broker = socket_broker[1];
    return gateway_start(&s->gateway, s->plan->arena, &s->plan->gateway, outer, -1, error);
}

static bool open_cgroup(struct supervisor *s, struct error *error)
{
    if (!s->plan->cgroup_path || (s->launch.fds.cgroup = cgroup_create(s->plan, error)) >= 0)
        return true;
    s->launch.fallback_reason = FALLBACK_CGROUP;
    return false;
}

void attempt_trace(const struct supervisor *s, const char *step)
{
    if (s->options->trace)
        s->options->trace(step, clock_now() - s->began);
}

static bool launch(struct supervisor *s, struct error *error)
{
    int channel[2];
    s->plan->spec.options.verbose = s->options->trace != NULL;
    s->plan->spec.options.compat = s->options->compat;
    s->plan->spec.redirects = s->options->redirects;
    s->launch.root_template = s->options->root_template;
    if (s->options->residence) {
        s->launch.serve = s->options->residence->serve;
        s->launch.context = s->options->residence->context;
    }
    if (s->options->explain_denials && !observer_prepare(&s->observer, s->plan, error))
        return false;
    /* The cgroup first: sbx may have to step out of its parent while it is the only process. */
    if (!open_cgroup(s, error) || !open_gateway(s, error) ||
        !streams_connect(s->plan, s->options, s->streams, s->outcome, error))
        return false;
    if (!io_channel(channel))
        return fail_errno(error, "cannot make a channel to init");
    s->launch.supervisor_end = channel[0];
    s->launch.fds.channel = channel[1];
    attempt_trace(s, "ready to launch");
    bool launched = s->plan->backend->launch(s->plan, &s->plan->spec, &s->launch, error);
    io_close(&s->launch.fds.channel);
    io_close(&s->launch.fds.socket_broker);
    streams_launched(s->streams);
    return launched;
}

/* Why init went without a word. A helper program's failure is never the command's status. */
static void explain_silence(struct supervisor *s)
{
    char said[512] = "";
    ssize_t length =
        s->launch.helper_errors < 0 ? 0 : read(s->launch.helper_errors, said, sizeof said - 1);
    if (s->started || length <= 0) {
        error_add(&s->outcome->error, false, "the sandbox's init was killed");
        return;
    }
    error_add(&s->outcome->error, false, "%s", text_trim(s->plan->arena, said));
    /* Its status does not say why. An older bubblewrap has no overlays, so that is ruled out first.
     */
    s->launch.fallback_reason = s->plan->view.scratch_home ? FALLBACK_OVERLAY : FALLBACK_BACKEND;
}

static void collect(struct supervisor *s)
{
    if (s->launch.pid <= 0)
        return;
    if (!s->reported)
        s->plan->backend->stop(&s->launch, s->ended);
    if (!s->reported || !s->options->reaps_later || !s->plan->backend->mounts)
        waitpid(s->launch.pid, NULL, 0);
    if (s->ended && !s->reported && s->outcome->error.count == 0)
        explain_silence(s);
}

static void close_gateway(struct supervisor *s)
{
    struct outcome *outcome = s->outcome;
    struct error cause = {0};
    if (!gateway_stop(&s->gateway, &cause) && s->launch.fallback_reason == FALLBACK_NONE)
        outcome->error = cause;
    for (const char *notice; (notice = gateway_next_notice(&s->gateway));)
        vec_push(s->plan->arena, &outcome->notices, notice);
    outcome->lists_refusals |= s->plan->gateway.proxy;
    vec_each (blocked, &s->gateway.blocked)
        vec_push(s->plan->arena, &outcome->refusals,
                 (struct refusal){blocked->kind, blocked->target, blocked->allow, blocked->count});
}

static void close_observer(struct supervisor *s)
{
    struct outcome *outcome = s->outcome;
    observer_finish(&s->observer, &outcome->exit_info);
    outcome->lists_refusals |= s->options->explain_denials;
    vec_each (denial, &s->observer.denials.list)
        vec_push(s->plan->arena, &outcome->refusals,
                 (struct refusal){denial->kind, denial->target, denial->line, denial->count});
}

void attempt_conclude(struct supervisor *s)
{
    struct outcome *outcome = s->outcome;
    struct arena *arena = s->plan->arena;
    struct exit_info *exit_info = &outcome->exit_info;
    outcome->plan = s->plan;
    outcome->measured = s->reported;
    exit_info->hit[LIMIT_OUTPUT_SIZE] = s->streams->output.exceeded;
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        const struct pump *pump = &s->streams->pumps[i];
        exit_info->hit[LIMIT_FILE_SIZE] |= pump->own.exceeded;
        /* It was not the command's doing, and its output is not whole. */
        if (pump->failure && pump->failure != EPIPE)
            error_add(&outcome->error, false, "cannot write the command's output: %s",
                      strerror(pump->failure));
    }
    if (s->plan->spec.options.trace_forks && !exit_info->traced)
        s->plan->enforced[KEY_CPU_TIME].mechanism = "watchdog";
    outcome->interrupted = s->streams->terminal.typed_interrupt && WIFSIGNALED(exit_info->status) &&
                           WTERMSIG(exit_info->status) == SIGINT;
    if (s->options->artifacts) /* before the private /tmp is removed */
        outcome->artifacts = artifacts_collect(arena, s->artifacts, &outcome->warnings);
    postrun_inspect(s->plan, s->scratch, outcome);
    if (outcome->error.count == 0)
        outcome_judge(arena, outcome);
}

enum fallback_reason attempt_run(struct supervisor s)
{
    s.launch = (struct launch){.fds = {-1, -1, -1, -1}, .supervisor_end = -1, .helper_errors = -1};
    s.scratch = s.artifacts = -1;
    struct residence *residence = s.options->residence;
    bool launched = launch(&s, &s.outcome->error);
    if (launched && residence)
        residence->watch(residence, &s);
    else if (launched)
        supervisor_watch(&s);
    collect(&s);
    close_gateway(&s);
    close_observer(&s);
    if (s.started)
        attempt_conclude(&s);
    if (s.plan->backend->destroy)
        s.plan->backend->destroy(s.plan);
    if (s.launch.fds.cgroup >= 0)
        cgroup_remove(s.plan, &s.launch.fds.cgroup);
    attempt_trace(&s, "finished");
    int *fds[] = {&s.launch.supervisor_end, &s.launch.helper_errors, &s.launch.fds.socket_broker,
                  &s.scratch, &s.artifacts};
    for (size_t i = 0; i < COUNT(fds); i++)
        io_close(fds[i]);
    return s.started ? FALLBACK_NONE : s.launch.fallback_reason;
}
