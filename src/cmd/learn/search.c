/* Adds lines until the command passes, then removes those that it does not need; see learn.h. */
#include "cmd/learn/learn.h"

#include "base/os_compat.h"
#include "run/supervisor.h"

static void note_stop_signal(struct learner *learner)
{
    for (int signo; (signo = system_next_signal(learner->runner.signals));)
        if (supervisor_stops_on(signo))
            learner->stop_signal = signo;
}

static enum candidate_state ask(struct learner *learner, const struct policy_line *line)
{
    AUTO_ARENA struct arena arena = {0};
    const char *text = policy_line_text(&arena, line);
    const char *reason = text_printable(&arena, line->reason);
    strings arguments = {0};
    strings_add(&arena, &arguments, text, reason);
    if (learner->asker.kind == ASKER_CLOSED || learner->stop_signal)
        return CANDIDATE_PROPOSED;
    if (learner->asker.kind == ASKER_TERMINAL)
        say("%s", reason);
    ask_begin(&learner->asker, text_format(&arena, "try the command with `%s`?", text), &arguments);

    /* The signal descriptor is also readable for SIGCHLD and SIGWINCH, which end no question. */
    enum ask_result result = ASK_PENDING;
    while (!learner->stop_signal && (result = ask_step(&learner->asker)) == ASK_PENDING) {
        nanos until = NEVER;
        struct pollfd fds[] = {ask_wants(&learner->asker, &until),
                               {.fd = learner->runner.signals, .events = POLLIN}};
        if (!system_poll(fds, COUNT(fds), clock_until(until)))
            break;
        note_stop_signal(learner);
    }
    if (result == ASK_YES || result == ASK_NO)
        return result == ASK_YES ? CANDIDATE_ADDED : CANDIDATE_DROPPED;
    ask_close(&learner->asker); /* nobody is answering */
    return CANDIDATE_PROPOSED;
}

/* Adds the candidates of one rank that trial number `seen_in` called for, and returns their number.
 * Those that are only a guess are asked about one at a time. */
static size_t add_rank(struct learner *learner, enum candidate_rank rank, unsigned seen_in)
{
    size_t added = 0;
    vec_each (candidate, &learner->candidates) {
        if (candidate->state != CANDIDATE_NEW || candidate->rank != rank ||
            candidate->seen_in != seen_in || (added > 0 && rank > RANK_ASKED))
            continue;
        candidate->state = rank < RANK_ASKED ? CANDIDATE_ADDED : ask(learner, &candidate->line);
        if (candidate->state == CANDIDATE_ADDED) {
            candidate->added_in = learner->trials;
            if (learner->options.notify)
                say("trying %s", policy_line_text(learner->arena, &candidate->line));
            added++;
        }
    }
    return added;
}

static void set_state_of_added(struct learner *learner, unsigned added_in,
                               enum candidate_state state)
{
    vec_each (candidate, &learner->candidates)
        if (candidate->state == CANDIDATE_ADDED && candidate->added_in == added_in)
            candidate->state = state;
}

enum trial_result search_add(struct learner *learner)
{
    enum trial_result result = trial_run(learner, OBSERVE_ACCESS);
    if (result != TRIAL_FAILED)
        return result;
    candidates_collect(learner);
    unsigned seen_in = learner->trials;
    bool presets_tried = false;

    /* A preset's cache can hide the user's own, so presets that do not help at once are taken out
     * again. They get a second turn, numbered RANKS, when everything else has been tried. */
    for (enum candidate_rank turn = 0; turn <= RANKS;) {
        enum candidate_rank rank = turn == RANKS ? RANK_PRESET : turn;
        size_t added = turn == RANK_PRESET && presets_tried ? 0 : add_rank(learner, rank, seen_in);
        if (learner->stop_signal)
            return TRIAL_STOP;
        if (added == 0) {
            turn++;
            continue;
        }
        unsigned added_in = learner->trials;
        result = trial_run(learner, OBSERVE_ACCESS);
        if (result == TRIAL_PASSED || result == TRIAL_STOP)
            return result;
        if (result == TRIAL_REFUSED) {
            error_print(&learner->last->outcome.error);
            set_state_of_added(learner, added_in, CANDIDATE_DROPPED);
        } else if (turn == RANK_PRESET) {
            set_state_of_added(learner, added_in, CANDIDATE_NEW);
            presets_tried = true;
        } else {
            candidates_collect(learner);
            seen_in = learner->trials;
            turn = 0;
        }
    }
    return TRIAL_FAILED;
}

enum trial_result search_minimize(struct learner *learner)
{
    /* Dropping one line can make another unnecessary, so repeat until a whole round drops none. */
    size_t count = learner->candidates.count;
    for (size_t i = 0, unchanged = 0; unchanged < count; i = (i + 1) % count, unchanged++) {
        struct candidate *candidate = &learner->candidates.items[count - 1 - i];
        if (candidate->state != CANDIDATE_ADDED || !candidate_applies(learner, candidate))
            continue;
        if (learner->options.notify)
            say("trying without %s", policy_line_text(learner->arena, &candidate->line));
        candidate->state = CANDIDATE_DROPPED;
        enum trial_result result = trial_run(learner, OBSERVE_NOTHING);
        if (result == TRIAL_STOP)
            return result;
        if (result == TRIAL_PASSED)
            unchanged = 0;
        else
            candidate->state = CANDIDATE_ADDED;
    }
    return TRIAL_PASSED;
}
