/* Answers the gateway's questions for --ask; see ask_hooks.h. */
#include "features/proxy/ask_hooks.h"

#include "base/io.h"
#include "features/features.h"
#include "features/proxy/gateway_control.h"
#include "plan/writable_dirs.h"
#include "policy/network_decision.h"
#include "run/supervisor.h"

#include <string.h>
#include <unistd.h>

/* Every host directory that this command, or another job of its batch, may write. */
static strings all_writable_dirs(const struct supervisor *s)
{
    strings all = {0};
    vec_each (directory, &s->writable_dirs)
        vec_push(s->arena, &all, *directory);
    vec_each (directory, &s->layers->job_writable_dirs)
        vec_push(s->arena, &all, *directory);
    vec_each (mount, &s->plan->mounts)
        if (mount->kind == MOUNT_WRITE && mount->source)
            vec_push(s->arena, &all, mount->source);
    return all;
}

/* A command that holds the caller's terminal could write over the question, and could make the
 * terminal reply to an escape sequence at the moment when the answer is read. */
static bool check_terminal_is_private(const struct supervisor *s, const strings *writable_dirs,
                                      struct error *error)
{
    vec_each (fd, &s->options->kept_fds)
        if (isatty(*fd))
            return fail(error,
                        "--ask terminal: --keep-fd %d would give the command a terminal, on which "
                        "it could forge the question; leave it out, or use --ask PROGRAM",
                        *fd);
    vec_each (directory, writable_dirs)
        if (path_within("/dev/pts", *directory) || path_within(*directory, "/dev/pts"))
            return fail(error,
                        "--ask terminal: the command can write %s, and so could forge the "
                        "question; remove that path, or use --ask PROGRAM",
                        *directory);
    return true;
}

static bool prepare(void *state, struct supervisor *s)
{
    struct host_questions *questions = state;
    const struct run_options *options = s->options;
    struct error *error = &s->outcome->error;
    if (!s->plan || !s->plan->gateway.asks)
        return true;
    const struct gateway *gateway = supervisor_feature_state(s, &feature_proxy);
    strings writable_dirs = all_writable_dirs(s);
    questions->channel = gateway->channels.questions;
    if (!text_equal(options->ask, ASK_TERMINAL))
        return ask_open(s->arena, options->ask, &writable_dirs, &questions->asker, error);
    if (!check_terminal_is_private(s, &writable_dirs, error))
        return false;
    if (!options->ask_delegate)
        return ask_open(s->arena, options->ask, &writable_dirs, &questions->asker, error);
    questions->asker = ask_through(options->ask_delegate);
    return true;
}

static size_t wait_for(void *state, struct pollfd *fds, nanos *until)
{
    const struct host_questions *questions = state;
    if (questions->asker.kind == ASKER_CLOSED)
        return 0;
    *fds = questions->asker.asking ? ask_wants(&questions->asker, until)
                                   : (struct pollfd){.fd = questions->channel, .events = POLLIN};
    return 1;
}

/* If this fails, the gateway has died, and feature_proxy ends the run. */
static void reply(struct host_questions *questions, enum gateway_reply answer)
{
    if (!io_send(questions->channel, &(uint8_t){(uint8_t)answer}, 1, NULL, 0))
        questions->channel = -1;
}

static void begin_question(struct host_questions *questions, struct supervisor *s)
{
    struct gateway_question question;
    struct endpoint target;
    if (!io_receive(questions->channel, &question, sizeof question, NULL, 0)) {
        questions->channel = -1;
        return;
    }
    if (!endpoint_parse(question.target, strnlen(question.target, sizeof question.target), 0,
                        &target) ||
        !access_may_ask(&s->plan->gateway, &target)) {
        reply(questions, REPLY_UNANSWERED);
        return;
    }
    if (questions->count >= MAX_QUESTIONS) {
        reply(questions, REPLY_TOO_MANY);
        return;
    }
    if (questions->asker.kind == ASKER_DELEGATE && questions->asker.delegate < 0) {
        reply(questions, REPLY_UNANSWERED);
        return;
    }
    AUTO_ARENA struct arena arena = {0};
    strings arguments = {0};
    strings_add(&arena, &arguments, target.host, text_format(&arena, "%u", target.port));
    questions->count++;
    questions->target = endpoint_text(s->arena, &target, 0);
    if (questions->asker.kind == ASKER_TERMINAL)
        supervisor_pause_relay(s);
    ask_begin(&questions->asker,
              text_format(&arena, "allow a connection to %s?", questions->target), &arguments);
}

static void on_event(void *state, struct supervisor *s, const struct pollfd *fds)
{
    struct host_questions *questions = state;
    /* Ask only after the command has started, because the supervisor takes over the terminal then.
     */
    if (questions->asker.kind != ASKER_CLOSED && !questions->asker.asking && fds->revents &&
        s->started)
        begin_question(questions, s);
    enum ask_result result = questions->asker.asking ? ask_step(&questions->asker) : ASK_PENDING;
    if (result == ASK_PENDING)
        return;
    supervisor_resume_relay(s);
    if (result == ASK_TIMED_OUT)
        supervisor_notify(
            s, text_format(s->arena, "no answer about %s came within a minute", questions->target));
    if (result != ASK_FAILED && questions->answered)
        questions->answered(questions->context, result == ASK_YES ? CHANGE_ALLOW : CHANGE_REFUSE,
                            questions->target);
    reply(questions, result == ASK_YES      ? REPLY_ALLOW
                     : result == ASK_FAILED ? REPLY_UNANSWERED
                                            : REPLY_REFUSE);
}

/* Withdraws the question before the command's last output is shown. */
static void on_message(void *state, struct supervisor *s, const struct message *message, int *fd)
{
    (void)message;
    (void)fd;
    if (s->ended)
        ask_cancel(&((struct host_questions *)state)->asker);
}

static void finish(void *state, struct supervisor *s)
{
    (void)s;
    ask_close(&((struct host_questions *)state)->asker);
}

const struct feature feature_ask = {
    sizeof(struct host_questions), .prepare = prepare, .poll = wait_for, .event = on_event,
    .message = on_message,         .finish = finish};
