/* The observer behind --audit, --fail-on-denial and --explain-denials, built on seccomp_unotify(2).
 * It records each call that a filter refuses, and judges each call that names a path or an address,
 * which then goes on for the kernel to decide. Runs in the supervisor, and trusts nothing from the
 * command. */
#include "features/audit/seccomp_notify.h"

#include "base/io.h"
#include "features/features.h"
#include "run/notify_filter.h"
#include "run/open_host_file.h"

#include <seccomp.h>
#include <sys/syscall.h>

struct observer {
    struct denials denials;
    struct activity activity;
    struct directory_cache directory;
    bool watching;

    /* The process that becomes the command runs sbx's own code until an execve(2) succeeds. */
    enum {
        BEFORE_EXEC,
        TRYING_EXEC,
        RUNNING
    } stage;
    struct process command;
};

static void on_refused(void *state, const struct seccomp_notif *call, bool by_guards)
{
    calls_note_filtered(&((struct observer *)state)->denials, (pid_t)call->pid, &call->data,
                        by_guards);
}

/* The first exec is judged from the plan, since that process's memory cannot be read before it. */
static void judge_command(struct observer *observer, const struct exit_info *failure, pid_t running)
{
    AUTO_ARENA struct arena arena = {0};
    struct denials *denials = &observer->denials;
    denials->call =
        (struct watched_call){.process = observer->command, .argv = &denials->plan->spec.argv};
    denials->scratch = &arena;
    paths_judge_command(&(struct call_context){&arena, denials, "/"}, failure,
                        running ? calls_executed_path(&arena, running) : NULL);
    observer->stage = RUNNING;
}

static bool runs_sbx(pid_t pid)
{
    AUTO_ARENA struct arena arena = {0};
    struct stat status;
    return stat(text_format(&arena, "/proc/%d/exe", pid), &status) < 0 ||
           hostfile_is_at(&status, "/proc/self/exe");
}

static void on_call(void *state, const struct seccomp_notif *call)
{
    struct observer *observer = state;
    const struct plan *plan = observer->denials.plan;
    bool executes = call->data.nr == SYS_execve;
    if (observer->stage == BEFORE_EXEC && executes) {
        observer->command = *activity_process(plan->arena, plan,
                                              &(struct watched_call){.thread = (pid_t)call->pid});
        observer->command.program = NULL;
        observer->stage = TRYING_EXEC;
        return;
    }
    /* After a failed exec, sbx's code tries the rest of the PATH and then exits. */
    if (observer->stage == TRYING_EXEC &&
        !((executes || call->data.nr == SYS_exit_group) && runs_sbx((pid_t)call->pid)))
        judge_command(observer, NULL, (pid_t)call->pid);
    if (observer->stage == RUNNING)
        calls_judge(&observer->denials, (pid_t)call->pid, &call->data);
}

static void on_connection(void *state, const struct gateway_connection *connection)
{
    struct activity *activity = ((struct observer *)state)->denials.activity;
    if (activity)
        activity_gateway(activity, connection);
}

static bool allows_userfaultfd(const struct supervisor *s)
{
    struct seccomp_data call = {.nr = SYS_userfaultfd, .arch = seccomp_arch_native()};
    struct bpf_result result = bpf_evaluate(s->spec->filters[1], &call);
    return result.by_arguments || (result.action & SECCOMP_RET_ACTION_FULL) != SECCOMP_RET_ERRNO ||
           s->plan->policy->values[KEY_DEVICE].count > 0;
}

/* Landlock's loopback refuses UDP sockets, and so a name lookup would end before it named a server.
 * Over TCP it fails too, but at a connect(2), which is judged. With a proxy, the plan sets this. */
static void make_lookups_visible(struct supervisor *s)
{
    if (!(s->plan->guards & GUARD_TCP_ONLY) || s->plan->gateway.proxy)
        return;
    const char *options = plan_variable(s->plan, "RES_OPTIONS");
    strings environment = {0};
    vec_each (entry, &s->spec->environment)
        if (!text_starts(*entry, "RES_OPTIONS="))
            vec_push(s->arena, &environment, *entry);
    vec_push(s->arena, &environment,
             text_format(s->arena, "RES_OPTIONS=%s use-vc", options ? options : ""));
    s->spec->environment = environment;
}

static bool prepare(void *state, struct supervisor *s)
{
    struct observer *observer = state;
    const struct audit_options *audit = &s->options->audit;
    const char *flag = audit->file             ? "--audit"
                       : audit->fail_on_denial ? "--fail-on-denial"
                                               : "--explain-denials";
    bool audited = audit_is_wanted(audit);
    if (!audited && !s->options->explain_denials)
        return true;
    if (!s->plan->backend->isolates)
        return !audited || fail(&s->outcome->error,
                                "%s needs a back end that isolates, and this one is none", flag);
    if (audited)
        make_lookups_visible(s);
    observer->watching = true;
    observer->directory.fd = -1;
    observer->denials = (struct denials){.plan = s->plan,
                                         .activity = audited ? &observer->activity : NULL,
                                         .directory = &observer->directory,
                                         .hidden = sensitive_find_hidden(s->plan),
                                         .pages_may_block = allows_userfaultfd(s)};
    notify_subscribe(s, (struct notify_subscriber){flag, observer, calls_watched(s->arena),
                                                   .refused = on_refused, .observe = on_call});
    return !audited ||
           activity_open(&observer->activity, s->plan, audit, s->audit_file, &s->outcome->error);
}

static void list_refusals(struct denials *denials, struct supervisor *s)
{
    struct outcome *outcome = s->outcome;
    bool passed = outcome->exit_info.status == 0 && !outcome->exit_info.exec_errno;
    if (!passed && s->options->explain_denials)
        denials_add_dropped_variables(denials);
    vec_each (denial, &denials->list)
        denial->survived |= passed;
    denials_advise(denials);
    vec_each (refusal, &outcome->refusals) {
        refusal->survived = passed;
        if (denials->activity)
            activity_unreported_refusal(denials->activity, refusal);
    }
    vec_each (denial, &denials->list)
        vec_push(s->arena, &outcome->refusals,
                 (struct refusal){.kind = denial->kind,
                                  .target = denial->target,
                                  .allow = denial->line,
                                  .count = denial->count,
                                  .survived = denial->survived,
                                  .violation = denial->violation,
                                  .withheld = denial->withheld,
                                  .program = denial->program});
}

static void finish(void *state, struct supervisor *s)
{
    struct observer *observer = state;
    struct outcome *outcome = s->outcome;
    outcome->lists_refusals |= s->options->explain_denials || observer->watching;
    if (!observer->watching)
        return;
    io_close(&observer->directory.fd);
    if (outcome->exit_info.exec_errno)
        judge_command(observer, &outcome->exit_info, 0);
    else if (observer->stage == TRYING_EXEC)
        judge_command(observer, NULL, 0);
    list_refusals(&observer->denials, s);
    if (observer->denials.activity)
        activity_close(&observer->activity, outcome);
    if (s->options->audit.fail_on_denial && observer->denials.unjudged_socket &&
        !outcome->audit.denial)
        vec_push(s->arena, &outcome->warnings,
                 "--fail-on-denial did not count a refused socket(2), which names no host and may "
                 "have been only a test for IPv4 or a route; see sbx-audit(7)");
}

const struct feature feature_audit = {sizeof(struct observer), .prepare = prepare,
                                      .connection = on_connection, .finish = finish};
