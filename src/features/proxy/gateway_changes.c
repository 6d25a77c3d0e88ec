/* Holds connections for a question, and changes the rules; see gateway_changes.h. Runs in the
 * gateway, and trusts the supervisor. */
#include "features/proxy/gateway_shared_state.h"

#include "base/io.h"
#include "policy/network_decision.h"

#include <poll.h>

/* Other threads read the plan without a lock. So a plan is never modified or freed: it is replaced
 * by a copy whose list of rules is longer. */
static bool add_rule(struct gateway_state *state, enum change_kind kind, const char *item)
{
    struct changed_rules *changed = &state->changed;
    struct error ignored = {0};
    struct host_rule rule;
    pthread_mutex_lock(&changed->lock);
    bool valid = network_parse_host(&changed->arena, item, &rule, &ignored);
    if (valid && kind == CHANGE_ALLOW) {
        struct network_plan *plan = arena_alloc(&changed->arena, 1, sizeof *plan);
        *plan = *state->plan;
        vec_push(&changed->arena, &plan->allow, rule);
        state->plan = plan;
    } else if (valid) {
        vec_push(&changed->arena, &changed->refused, rule);
    }
    pthread_mutex_unlock(&changed->lock);
    return valid;
}

static bool needs_answer(struct gateway_state *state, const struct endpoint *target)
{
    if (!access_may_ask(state->plan, target))
        return false;
    pthread_mutex_lock(&state->changed.lock);
    bool refused = access_find_rule(&state->changed.refused, target) != NULL;
    pthread_mutex_unlock(&state->changed.lock);
    return !refused;
}

static void ask_supervisor(struct gateway_state *state, const struct endpoint *target)
{
    AUTO_ARENA struct arena arena = {0};
    struct gateway_question question = {0};
    int channel = state->channels.questions;
    uint8_t reply = REPLY_UNANSWERED;
    snprintf(question.target, sizeof question.target, "%s", endpoint_text(&arena, target, 0));
    if (!io_send(channel, &question, sizeof question, NULL, 0) ||
        !state_wait(state, channel, POLLIN, NEVER) || !io_receive(channel, &reply, 1, NULL, 0))
        return;
    if (reply == REPLY_ALLOW || reply == REPLY_REFUSE)
        add_rule(state, reply == REPLY_ALLOW ? CHANGE_ALLOW : CHANGE_REFUSE, question.target);
    if (reply == REPLY_TOO_MANY)
        state_report(state, EVENT_LIMIT, "questions",
                     text_format(&arena,
                                 "refused a host without asking, past the limit of %d questions",
                                 MAX_QUESTIONS),
                     NULL);
}

void changes_ask(struct gateway_state *state, const struct endpoint *target)
{
    if (!needs_answer(state, target))
        return;
    pthread_mutex_lock(&state->changed.question_lock);
    /* Check again: the question that held the lock may have been about the same target. */
    if (needs_answer(state, target))
        ask_supervisor(state, target);
    pthread_mutex_unlock(&state->changed.question_lock);
}

struct added_listener {
    struct gateway_state *state;
    struct listener listener;
};

static void *accept_thread(void *argument)
{
    struct added_listener *added = argument;
    AUTO_ARENA struct arena arena = {0};
    struct error error = {0};
    if (!gateway_accept_loop(added->state, &arena, &(listeners){&added->listener, 1, 1}, &error))
        state_report(added->state, EVENT_FAILED, "", error.text, NULL);
    return NULL;
}

/* The thread lasts as long as the process, so it is neither joined nor detached. */
static bool start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, run, argument) == 0;
}

static bool add_listener(struct gateway_state *state, const char *item, int *fd)
{
    struct error ignored = {0};
    struct published_port ports;
    if (!network_parse_publish(item, &ports, &ignored) || !io_set_nonblocking(*fd))
        return false;
    pthread_mutex_lock(&state->changed.lock);
    struct added_listener *added = arena_alloc(&state->changed.arena, 1, sizeof *added);
    pthread_mutex_unlock(&state->changed.lock);
    *added = (struct added_listener){
        state, {.fd = *fd, .kind = LISTENER_TO_SANDBOX, .family = AF_INET, .port = ports.inside}};
    return start_thread(accept_thread, added) && io_take(fd) >= 0;
}

static void *changes_thread(void *argument)
{
    struct gateway_state *state = argument;
    struct gateway_change change;
    for (int fds[2]; io_receive(state->channels.changes, &change, sizeof change, fds, 2);) {
        if (change.kind == CHANGE_PUBLISH ? add_listener(state, change.item, &fds[1])
                                          : add_rule(state, change.kind, change.item))
            io_send(fds[0], "", 1, NULL, 0); /* fails only if the supervisor has given up */
        io_close(&fds[0]);
        io_close(&fds[1]);
    }
    return NULL;
}

bool changes_start(struct gateway_state *state, struct error *error)
{
    return state->channels.changes < 0 || start_thread(changes_thread, state) ||
           fail(error, "the network gateway cannot start a thread");
}
