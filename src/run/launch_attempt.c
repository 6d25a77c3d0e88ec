/* One launch of one plan; see supervisor.h. Runs in the supervisor. */
#include "run/supervisor.h"

#include "base/io.h"
#include "base/path_directories.h"
#include "run/cgroup.h"
#include "run/open_host_file.h"
#include "run/warm_sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void attempt_trace(const struct supervisor *s, const char *step)
{
    if (s->options->trace)
        s->options->trace(step, clock_now() - s->began);
}

static bool activate(struct supervisor *s, const struct feature *hooks, void *state)
{
    vec_push(s->arena, &s->active, (struct active_feature){.hooks = hooks, .state = state});
    return !hooks->prepare || hooks->prepare(state, s);
}

bool attempt_prepare(struct supervisor *s)
{
    if (s->options->own_feature && !activate(s, s->options->own_feature, s->options->own_state))
        return false;
    for (const struct feature *const *hooks = s->features; hooks && *hooks; hooks++)
        if (!activate(s, *hooks, arena_alloc(s->arena, 1, (*hooks)->state_size)))
            return false;
    return streams_connect(s);
}

static bool launch(struct supervisor *s, struct error *error)
{
    int channel[2];
    /* The cgroup comes first: sbx may have to leave its own while it is the only process there. */
    if (s->plan->cgroup_path && (s->launch.fds.cgroup = cgroup_create(s->plan, error)) < 0) {
        s->launch.fallback_reason = FALLBACK_CGROUP;
        return false;
    }
    if (!attempt_prepare(s))
        return false;
    if (!warm_sandbox_take(s)) {
        if (!io_channel(channel))
            return fail_errno(error, "cannot make a channel to init");
        s->launch.supervisor_end = channel[0];
        s->launch.fds.channel = channel[1];
    }
    attempt_trace(s, "ready to launch");
    bool launched = s->plan->backend->launch(s->plan, s->spec, &s->launch, error);
    io_close(&s->launch.fds.channel);
    io_close(&s->launch.fds.socket_broker);
    streams_launched(s->streams);
    return launched;
}

/* Init ended without a message. A helper program's failure is never the command's status. */
static void explain_init_death(struct supervisor *s)
{
    char errors[512] = "";
    ssize_t length =
        s->launch.helper_errors < 0 ? 0 : read(s->launch.helper_errors, errors, sizeof errors - 1);
    if (s->started || length <= 0) {
        error_add(&s->outcome->error, false, "the sandbox's init was killed");
        return;
    }
    error_add(&s->outcome->error, false, "%s", text_trim(s->arena, errors));
    /* The helper's status does not give the cause. Older versions have no overlays, so the next
     * plan first tries without them. */
    s->launch.fallback_reason = s->plan->view.scratch_home ? FALLBACK_OVERLAY : FALLBACK_BACKEND;
}

static void reap_init(struct supervisor *s)
{
    if (!s->reported)
        s->plan->backend->stop(&s->launch, s->ended);
    waitpid(s->launch.pid, NULL, 0);
    if (s->ended && !s->reported && s->outcome->error.count == 0)
        explain_init_death(s);
}

/* rename(2) fails with EBUSY on a mount point, and with EXDEV under Landlock ABI 1. The command's
 * own message does not say why. */
static void explain_failed_renames(const struct plan *plan, struct outcome *outcome)
{
    if (!WIFEXITED(outcome->exit_info.status) || WEXITSTATUS(outcome->exit_info.status) == 0)
        return;
    if (plan->spec.options.landlock_abi == 1 && plan->spec.options.handled_rights)
        vec_push(
            plan->arena, &outcome->notices,
            "this kernel's Landlock makes rename and link between two directories fail with "
            "\"Invalid cross-device link\" (EXDEV); if the command needs them, use Linux 5.19");
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_WRITE && S_ISREG(mount->mode) && mount->setting &&
            mount->setting->key == KEY_WRITE) {
            vec_push(plan->arena, &outcome->notices,
                     text_format(plan->arena,
                                 "%s is a mount point, so it can be written in place but not "
                                 "replaced or removed (EBUSY); for tools such as sed -i, name its "
                                 "directory in write instead",
                                 mount->path));
            return;
        }
}

static void record_exit(struct supervisor *s)
{
    struct outcome *outcome = s->outcome;
    struct exit_info *exit_info = &outcome->exit_info;
    outcome->spec = s->spec;
    outcome->summary = s->summary;
    outcome->measured = s->reported;
    exit_info->hit[LIMIT_OUTPUT_SIZE] = s->streams->output.exceeded;
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        const struct pump *pump = &s->streams->pumps[i];
        exit_info->hit[LIMIT_FILE_SIZE] |= pump->own.exceeded;
        /* Only a pump that is in use has a shared limit. */
        outcome->output_counts[i] = (struct byte_count){pump->shared != NULL, pump->admitted};
        /* The output is incomplete, through no fault of the command's. */
        if (pump->failure && pump->failure != EPIPE)
            error_add(&outcome->error, false, "cannot write the command's output: %s",
                      strerror(pump->failure));
        if (pump->path && !hostfile_is(pump->to, pump->path) && lseek(pump->to, 0, SEEK_CUR) > 0)
            vec_push(s->arena, &outcome->warnings,
                     text_format(s->arena,
                                 "%s was moved or deleted while sbx was copying output to it, so a "
                                 "copy made of it may be incomplete; redirect inside the sandbox",
                                 pump->path));
    }
    if (s->spec->options.trace_forks && !exit_info->traced)
        s->summary->enforced[KEY_CPU_TIME].mechanism = "watchdog";
    outcome->interrupted = s->streams->terminal.typed_interrupt && WIFSIGNALED(exit_info->status) &&
                           WTERMSIG(exit_info->status) == SIGINT;
    if (s->plan)
        explain_failed_renames(s->plan, outcome);
}

void attempt_conclude(struct supervisor *s)
{
    const char *private_tmp = s->spec->private_tmp;
    if (s->started)
        record_exit(s);
    vec_each (feature, &s->active)
        if (feature->hooks->finish)
            feature->hooks->finish(feature->state, s);
    /* Init has removed it, unless init was killed or a feature still had files to read there. */
    if (*private_tmp && !path_remove_tree(AT_FDCWD, private_tmp))
        vec_push(s->arena, &s->outcome->warnings,
                 text_format(s->arena, "cannot remove %s: %s", private_tmp, strerror(errno)));
    if (s->started && s->outcome->error.count == 0)
        outcome_judge(s->arena, s->outcome);
}

enum fallback_reason attempt_run(struct supervisor s)
{
    const struct plan *plan = s.plan;
    s.spec = memcpy(arena_alloc(s.arena, 1, sizeof *s.spec), &plan->spec, sizeof *s.spec);
    s.summary = plan_summarize(plan);
    s.scratch = -1;
    s.launch = (struct launch){.fds = {-1, -1, -1, .scratch = -1},
                               .supervisor_end = -1,
                               .root_template = s.options->root_template,
                               .helper_errors = -1};
    if (launch(&s, &s.outcome->error))
        supervisor_watch(&s);
    /* An init that has reported has reaped every other process. Its exit tears down the namespaces,
     * which is slow, so the run is concluded meanwhile. */
    bool exiting = s.reported && plan->backend->mounts && !s.launch.serve;
    if (s.launch.pid > 0 && !exiting)
        reap_init(&s);
    attempt_conclude(&s);
    io_close(&s.scratch);
    if (exiting && !s.options->reaps_later)
        reap_init(&s);
    if (plan->backend->destroy)
        plan->backend->destroy(plan);
    if (s.launch.fds.cgroup >= 0)
        cgroup_remove(plan, &s.launch.fds.cgroup);
    attempt_trace(&s, "finished");
    io_close(&s.launch.supervisor_end);
    io_close(&s.launch.helper_errors);
    io_close(&s.launch.fds.socket_broker);
    if (s.started)
        return FALLBACK_NONE;
    /* The cause may have passed since the sandbox was warmed. */
    return s.launch.added && s.launch.fallback_reason != FALLBACK_NONE ? FALLBACK_WARM_SANDBOX
                                                                       : s.launch.fallback_reason;
}
