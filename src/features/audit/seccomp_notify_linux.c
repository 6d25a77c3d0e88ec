/* The observer behind --explain-denials, built on seccomp_unotify(2). It records each call that a
 * filter refuses, and each call that names a path or an address that the kernel will refuse. Runs
 * in the supervisor, and trusts nothing from the command. */
#include "features/audit/seccomp_notify.h"
#include "features/features.h"

#include <sys/syscall.h>

struct observer {
    struct denials denials;
    bool watching;
    bool past_first_exec;
};

static void on_refused(void *state, const struct seccomp_notif *call, bool by_guards)
{
    calls_note_filtered(&((struct observer *)state)->denials, &call->data, by_guards);
}

static void on_call(void *state, const struct seccomp_notif *call)
{
    struct observer *observer = state;
    /* Before its first exec, /proc/PID/mem cannot be opened; finish() checks that exec. */
    if (observer->past_first_exec)
        calls_judge(&observer->denials, (pid_t)call->pid, &call->data);
    observer->past_first_exec |= call->data.nr == SYS_execve;
}

static bool prepare(void *state, struct supervisor *s)
{
    struct observer *observer = state;
    observer->denials.plan = s->plan;
    observer->watching = s->options->explain_denials && s->plan->backend->isolates;
    if (observer->watching)
        notify_subscribe(s, (struct notify_subscriber){"--explain-denials", observer,
                                                       calls_watched(s->arena),
                                                       .refused = on_refused, .observe = on_call});
    return true;
}

static void finish(void *state, struct supervisor *s)
{
    AUTO_ARENA struct arena arena = {0};
    struct observer *observer = state;
    struct outcome *outcome = s->outcome;
    outcome->lists_refusals |= s->options->explain_denials;
    if (!observer->watching)
        return;
    if (outcome->exit_info.exec_errno)
        paths_judge_command(&(struct call_context){&arena, &observer->denials, "/"},
                            outcome->exit_info.exists);
    denials_advise(&observer->denials);
    vec_each (denial, &observer->denials.list)
        vec_push(s->arena, &outcome->refusals,
                 (struct refusal){denial->kind, denial->target, denial->line, denial->count});
}

const struct feature feature_audit = {sizeof(struct observer), .prepare = prepare,
                                      .finish = finish};
