/* The owner of the seccomp listener; see seccomp_notify.h. */
#include "run/seccomp_notify.h"

#include "base/io.h"
#include "run/notify_filter.h"
#include "run/supervisor.h"

#include <errno.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/syscall.h>

/* From linux/seccomp.h of Linux 6.6. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SYNC_WAKE_UP 1UL

struct dispatcher {
    struct filter_program profile; /* as they were planned */
    struct filter_program guards;
    int listener; /* or -1 */
    bool unused;  /* no process has the filter any longer */
};

void notify_subscribe(struct supervisor *s, struct notify_subscriber subscriber)
{
    vec_push(s->arena, &s->subscribers, subscriber);
}

bool notify_reply(int listener, uint64_t id, int code)
{
    struct seccomp_notif_resp response = {.id = id, .error = -code};
    return ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response) == 0;
}

static bool has_number(const call_numbers *numbers, uint32_t wanted)
{
    vec_each (number, numbers)
        if (*number == wanted)
            return true;
    return false;
}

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
    struct dispatcher *dispatcher = state;
    struct error *error = &s->outcome->error;
    struct filter_program *filters = s->spec->filters;
    *dispatcher = (struct dispatcher){.guards = filters[0], .profile = filters[1], .listener = -1};
    if (s->subscribers.count == 0)
        return true;
    const char *name = s->subscribers.items[0].name;
    struct notify_request request = {0};
    vec_each (subscriber, &s->subscribers) {
        request.refusals |= subscriber->refused != NULL;
        name = subscriber->refused ? subscriber->name : name;
        vec_each (number, &subscriber->watched)
            if (!has_number(&request.watched, *number))
                vec_push(s->arena, &request.watched, *number);
    }
    /* The guards are loaded first, so no profile can keep their listener from being handed over. */
    unsigned index = request.refusals;
    if (index > 0 && !can_hand_over(dispatcher->profile))
        return fail(error,
                    "%s needs the system call sendmsg, which the policy restricts; allow it for "
                    "this run, or do without %s",
                    name, name);
    request.profile = filters[index];
    /* An errno from a filter of their own would come before any notification, so the guards join
     * the profile, unless it can pass a call without reaching them. */
    if (request.refusals && !bpf_passes_otherwise(dispatcher->profile)) {
        request.guards = dispatcher->guards;
        filters[0] = (struct filter_program){0};
    }
    s->spec->options.observe = true;
    s->spec->options.notifying = index;
    return bpf_make_notifying(s->arena, &request, &filters[index]) ||
           fail(error,
                "%s makes the seccomp profile too long for the kernel; shorten the profile, or do "
                "without %s",
                name, name);
}

static void on_message(void *state, struct supervisor *s, const struct message *message, int *fd)
{
    struct dispatcher *dispatcher = state;
    (void)s;
    if (message->kind != MESSAGE_LISTENER)
        return;
    dispatcher->listener = io_take(fd);
    /* Only for speed: it keeps both sides on one processor. */
    (void)ioctl(dispatcher->listener, NOTIF_SET_FLAGS, SYNC_WAKE_UP);
}

static size_t wait_for(void *state, struct pollfd *fds, nanos *until)
{
    const struct dispatcher *dispatcher = state;
    (void)until;
    *fds = (struct pollfd){.fd = dispatcher->unused ? -1 : dispatcher->listener, .events = POLLIN};
    return 1;
}

/* Whether a call is refused depends on its registers alone, which the command cannot change. */
static void dispatch(const struct dispatcher *dispatcher, const notify_subscribers *subscribers,
                     const struct seccomp_notif *call)
{
    int listener = dispatcher->listener;
    uint32_t number = (uint32_t)call->data.nr;
    uint32_t action = bpf_evaluate(dispatcher->profile, &call->data).action;
    uint32_t by_guards = bpf_evaluate(dispatcher->guards, &call->data).action;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
        action = by_guards;
    if (action != SECCOMP_RET_ALLOW) {
        /* A call that the profile hands to a tracer fails as it does where there is none. */
        bool traced = (action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_TRACE;
        int code = traced ? ENOSYS : (int)(action & SECCOMP_RET_DATA);
        /* ENOSYS only sends a program to an older call, and 0 is a pretended success. */
        vec_each (subscriber, subscribers)
            if (subscriber->refused && code != ENOSYS && code != 0)
                subscriber->refused(subscriber->state, call, by_guards != SECCOMP_RET_ALLOW);
        notify_reply(listener, call->id, code);
        return;
    }
    vec_each (subscriber, subscribers)
        if (subscriber->observe && has_number(&subscriber->watched, number))
            subscriber->observe(subscriber->state, call);
    vec_each (subscriber, subscribers)
        if (subscriber->answer && has_number(&subscriber->watched, number) &&
            subscriber->answer(subscriber->state, listener, call))
            return;
    /* This fails only if the caller no longer waits. */
    struct seccomp_notif_resp go_on = {.id = call->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    (void)ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &go_on);
}

/* After POLLIN the kernel does not wait: a call that was given up meanwhile is ENOENT. */
static void on_event(void *state, struct supervisor *s, const struct pollfd *fds)
{
    struct dispatcher *dispatcher = state;
    struct seccomp_notif call = {0};
    if (!(fds->revents & POLLIN)) {
        dispatcher->unused |= fds->revents != 0;
    } else if (ioctl(dispatcher->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0) {
        dispatch(dispatcher, &s->subscribers, &call);
    } else if (errno != ENOENT && errno != EINTR) {
        error_add(&s->outcome->error, true, "cannot receive a seccomp notification");
        dispatcher->unused = true;
        supervisor_end(s, SIGKILL);
    }
}

static void finish(void *state, struct supervisor *s)
{
    (void)s;
    io_close(&((struct dispatcher *)state)->listener);
}

const struct feature feature_seccomp_notify = {sizeof(struct dispatcher), .prepare = prepare,
                                               .poll = wait_for,          .event = on_event,
                                               .message = on_message,     .finish = finish};
