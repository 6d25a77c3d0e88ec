/* The observer, on seccomp_unotify(2); see observer.h. */
#include "features/audit/observer.h"

#include "base/io.h"
#include "features/audit/calls.h"
#include "features/audit/paths.h"

#include <errno.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/syscall.h>

/* From linux/seccomp.h of Linux 6.6. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SYNC_WAKE_UP 1UL

/* The listener leaves the command's process by sendmsg, when nobody can answer for it yet. */
static bool can_hand_over(struct filter_program profile)
{
    struct seccomp_data call = {.nr = SYS_sendmsg, .arch = seccomp_arch_native()};
    struct ruling ruling = bpf_evaluate(profile, &call);
    return !ruling.by_arguments &&
           (ruling.action == SECCOMP_RET_ALLOW || ruling.action == SECCOMP_RET_LOG);
}

bool observer_prepare(struct observer *observer, struct plan *plan, struct error *error)
{
    struct filter_program *filters = plan->spec.filters;
    *observer =
        (struct observer){.denials.plan = plan, .guards = filters[0], .profile = filters[1]};
    if (!plan->backend->isolates)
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
    call_numbers watched = calls_watched(plan->arena);
    plan->spec.options.observe = true;
    return bpf_make_notifying(plan->arena, observer->profile, joined, &watched, &filters[1]) ||
           fail(error, "--explain-denials makes the seccomp profile too long for the kernel; "
                       "shorten the profile, or leave the flag out");
}

void observer_listen(struct observer *observer, int listener)
{
    observer->listener = listener;
    observer->listening = listener >= 0;
    /* Only for speed: it keeps both sides on one processor. */
    (void)ioctl(listener, NOTIF_SET_FLAGS, SYNC_WAKE_UP);
}

int observer_fd(const struct observer *observer)
{
    return observer->listening ? observer->listener : -1;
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
    /* Until its first exec the process is closed to readers; observer_finish judges that one. */
    if (observer->past_first_exec)
        calls_judge(&observer->denials, &observer->bound, (pid_t)call->pid, &call->data);
    observer->past_first_exec |= call->data.nr == SYS_execve;
    response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    return response;
}

static void stop_listening(struct observer *observer)
{
    if (observer->listening)
        io_close(&observer->listener);
    observer->listening = false;
}

/* After POLLIN the kernel does not wait: a call that was given up meanwhile is ENOENT. If the
 * listener is closed, every call that would notify fails. */
void observer_step(struct observer *observer, int events)
{
    struct seccomp_notif call = {0};
    if (!(events & POLLIN)) {
        stop_listening(observer);
        return;
    }
    bool done = ioctl(observer->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0;
    if (done) {
        struct seccomp_notif_resp response = answer(observer, &call);
        done = ioctl(observer->listener, SECCOMP_IOCTL_NOTIF_SEND, &response) == 0;
    }
    if (!done && errno != ENOENT && errno != EINTR)
        stop_listening(observer);
}

void observer_finish(struct observer *observer, const struct exit_info *exit_info)
{
    AUTO_ARENA struct arena arena = {0};
    const struct plan *plan = observer->denials.plan;
    stop_listening(observer);
    if (!plan || !plan->spec.options.observe)
        return;
    if (exit_info->exec_errno)
        paths_judge_command(&(struct scene){&arena, &observer->denials, "/"}, exit_info->exists);
    denials_advise(&observer->denials);
}
