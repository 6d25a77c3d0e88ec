/* The observer behind --explain-denials, built on seccomp_unotify(2). It is notified of each call
 * that a filter refuses, and gives the filter's own answer. It is also notified of each call that
 * names a path or an address, which it records and lets continue for the kernel to decide. Runs in
 * the supervisor, and trusts nothing from the command. */
#include "base/io.h"
#include "features/audit/seccomp_notify.h"
#include "features/features.h"

#include <errno.h>
#include <seccomp.h>
#include <sys/syscall.h>

/* From linux/seccomp.h of Linux 6.6. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SYNC_WAKE_UP 1UL

struct observer {
    struct denials denials;
    struct filter_program profile; /* as they were planned */
    struct filter_program guards;
    int listener; /* or -1 */
    bool past_first_exec;
};

/* The command's process passes the listener by sendmsg, before a notification can be answered. */
static bool can_hand_over(struct filter_program profile)
{
    struct seccomp_data call = {.nr = SYS_sendmsg, .arch = seccomp_arch_native()};
    struct bpf_result result = bpf_evaluate(profile, &call);
    return !result.by_arguments &&
           (result.action == SECCOMP_RET_ALLOW || result.action == SECCOMP_RET_LOG);
}

static bool prepare(void *state, struct supervisor *s)
{
    struct observer *observer = state;
    struct error *error = &s->outcome->error;
    struct filter_program *filters = s->spec->filters;
    *observer = (struct observer){
        .denials.plan = s->plan, .guards = filters[0], .profile = filters[1], .listener = -1};
    if (!s->options->explain_denials || !s->plan->backend->isolates)
        return true;
    if (!can_hand_over(observer->profile))
        return fail(error, "--explain-denials needs the system call sendmsg, which the policy "
                           "restricts; allow it for this run, or leave the flag out");

    /* An errno from a filter of their own would come before any notification, so the guards join
     * the profile, unless it can pass a call without reaching them. */
    struct filter_program joined = {0};
    if (!bpf_passes_otherwise(observer->profile)) {
        joined = observer->guards;
        filters[0] = (struct filter_program){0};
    }
    call_numbers watched = calls_watched(s->arena);
    s->spec->options.observe = true;
    return bpf_make_notifying(s->arena, observer->profile, joined, &watched, &filters[1]) ||
           fail(error, "--explain-denials makes the seccomp profile too long for the kernel; "
                       "shorten the profile, or leave the flag out");
}

static void on_message(void *state, struct supervisor *s, const struct message *message, int *fd)
{
    struct observer *observer = state;
    (void)s;
    if (message->kind != MESSAGE_LISTENER)
        return;
    observer->listener = io_take(fd);
    /* Only for speed: it keeps both sides on one processor. */
    (void)ioctl(observer->listener, NOTIF_SET_FLAGS, SYNC_WAKE_UP);
}

static size_t wait_for(void *state, struct pollfd *fds, nanos *until)
{
    (void)until;
    *fds = (struct pollfd){.fd = ((const struct observer *)state)->listener, .events = POLLIN};
    return 1;
}

/* Whether a call is refused depends on its registers alone, which the command cannot change. */
static struct seccomp_notif_resp answer(struct observer *observer, const struct seccomp_notif *call)
{
    struct seccomp_notif_resp response = {.id = call->id};
    uint32_t by_profile = bpf_evaluate(observer->profile, &call->data).action;
    uint32_t by_guards = bpf_evaluate(observer->guards, &call->data).action;
    uint32_t action = by_profile == SECCOMP_RET_ALLOW ? by_guards : by_profile;
    if (action != SECCOMP_RET_ALLOW) {
        int cause = (int)(action & SECCOMP_RET_DATA);
        response.error = -cause;
        /* ENOSYS only sends a program to an older call, and 0 is a pretended success. */
        if (cause != ENOSYS && cause != 0)
            calls_note_filtered(&observer->denials, &call->data, by_guards != SECCOMP_RET_ALLOW);
        return response;
    }
    /* Before its first exec, /proc/PID/mem cannot be opened; finish() checks that exec. */
    if (observer->past_first_exec)
        calls_judge(&observer->denials, (pid_t)call->pid, &call->data);
    observer->past_first_exec |= call->data.nr == SYS_execve;
    response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    return response;
}

/* After POLLIN the kernel does not wait: a call that was given up meanwhile is ENOENT. If the
 * listener is closed, every call that would notify fails. */
static void on_event(void *state, struct supervisor *s, const struct pollfd *fds)
{
    struct observer *observer = state;
    struct seccomp_notif call = {0};
    (void)s;
    if (!(fds->revents & POLLIN)) {
        if (fds->revents)
            io_close(&observer->listener);
        return;
    }
    bool done = ioctl(observer->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0;
    if (done) {
        struct seccomp_notif_resp response = answer(observer, &call);
        done = ioctl(observer->listener, SECCOMP_IOCTL_NOTIF_SEND, &response) == 0;
    }
    if (!done && errno != ENOENT && errno != EINTR)
        io_close(&observer->listener);
}

static void finish(void *state, struct supervisor *s)
{
    AUTO_ARENA struct arena arena = {0};
    struct observer *observer = state;
    struct outcome *outcome = s->outcome;
    io_close(&observer->listener);
    outcome->lists_refusals |= s->options->explain_denials;
    if (!s->spec->options.observe)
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
                                      .poll = wait_for,        .event = on_event,
                                      .message = on_message,   .finish = finish};
