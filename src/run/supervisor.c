/* The supervisor's poll loop; see supervisor.h. */
#include "run/supervisor.h"

#include "base/io.h"
#include "base/os_compat.h"

#include <unistd.h>

/* Init enforces the time limits. The supervisor kills init if it takes this much longer. */
#define INIT_EXIT_MARGIN (5 * SECOND)

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGALRM, SIGXCPU, SIGVTALRM};
static const int other_signals[] = {SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT,
                                    SIGPIPE, SIGXFSZ, SIGTTOU,  SIGTTIN};

bool supervisor_stops_on(int signo)
{
    for (size_t i = 0; i < COUNT(stop_signals); i++)
        if (stop_signals[i] == signo)
            return true;
    return false;
}

int supervisor_watch_signals(void)
{
    sigset_t watched;
    sigemptyset(&watched);
    for (size_t i = 0; i < COUNT(other_signals); i++)
        sigaddset(&watched, other_signals[i]);
    for (size_t i = 0; i < COUNT(stop_signals); i++) {
        /* A signal that nohup or a shell's & has set to SIG_IGN stays ignored. */
        struct sigaction action;
        if (sigaction(stop_signals[i], NULL, &action) == 0 &&
            (action.sa_handler != SIG_IGN || stop_signals[i] == SIGTERM))
            sigaddset(&watched, stop_signals[i]);
    }
    return signal(SIGCHLD, SIG_DFL) == SIG_ERR ? -1 : system_watch_signals(&watched);
}

/* A failure is ignored: if init has died, the next read of the channel gives EOF. */
static void send_to_init(const struct supervisor *s, enum message_kind kind, int value)
{
    message_send(s->launch.supervisor_end, kind, value, NULL, -1);
}

static void print_notice(const struct supervisor *s, const char *text)
{
    s->options->notify(text);
    if (s->streams->terminal.taken)
        io_write_all(s->streams->terminal.fd, "\r", 1);
}

void supervisor_notify(struct supervisor *s, const char *text)
{
    if (s->options->notify && s->relay_paused)
        vec_push(s->arena, &s->held_notices, text_copy(s->arena, text));
    else if (s->options->notify)
        print_notice(s, text);
}

static void print_held_notices(struct supervisor *s)
{
    vec_each (notice, &s->held_notices)
        print_notice(s, *notice);
    s->held_notices.count = 0;
}

static void set_kill_deadline(struct supervisor *s, nanos time)
{
    nanos grace = s->spec->options.limits.grace;
    if (time != UNLIMITED && grace != UNLIMITED)
        s->backstop = smaller(s->backstop, clock_now() + time + grace + INIT_EXIT_MARGIN);
}

void supervisor_end(struct supervisor *s, int signo)
{
    send_to_init(s, MESSAGE_END, signo);
    set_kill_deadline(s, 0);
}

/* Stops as the command did, so that the caller's shell sees its job stop. */
static void suspend(struct supervisor *s, int signo, bool with_group)
{
    struct terminal *terminal = &s->streams->terminal;
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signo);
    terminal_flush(s->arena, terminal); /* an editor has just left its own screen */
    terminal_restore(terminal);
    nanos stopped_at = clock_now();
    kill(with_group ? 0 : getpid(), signo);
    if (sigprocmask(SIG_UNBLOCK, &one, NULL) == 0)
        sigprocmask(SIG_BLOCK, &one, NULL);
    if (s->backstop != NEVER)
        s->backstop += clock_now() - stopped_at;
    s->suspending = terminal->typed_suspend = false;
    send_to_init(s, MESSAGE_RESUME, terminal_take(terminal));
}

static void on_stopped(struct supervisor *s, int signo)
{
    struct terminal *terminal = &s->streams->terminal;
    if (s->relay_paused) {
        s->deferred_stop = signo;
    } else if (terminal->fd >= 0 && (signo == SIGTTIN || signo == SIGTTOU)) {
        bool had = terminal->taken;
        terminal->wanted = true;
        if (terminal_take(terminal))
            send_to_init(s, MESSAGE_RESUME, true);
        else if (!had)
            suspend(s, signo, false);
    } else if (s->suspending || terminal->typed_suspend) {
        suspend(s, SIGTSTP, !s->suspending);
    } else if (terminal->taken && s->spec->options.limits.timeout == UNLIMITED) {
        /* Under a timeout, a command that stops itself must not hold up its caller. */
        suspend(s, SIGTSTP, false);
    }
}

void supervisor_pause_relay(struct supervisor *s)
{
    s->relay_paused = true;
    terminal_restore(&s->streams->terminal);
}

void supervisor_resume_relay(struct supervisor *s)
{
    int signo = s->deferred_stop;
    if (!s->relay_paused)
        return;
    s->relay_paused = false;
    s->deferred_stop = 0;
    print_held_notices(s);
    terminal_take(&s->streams->terminal);
    if (signo)
        on_stopped(s, signo);
}

void *supervisor_feature_state(const struct supervisor *s, const struct feature *hooks)
{
    vec_each (feature, &s->active)
        if (feature->hooks == hooks)
            return feature->state;
    return NULL;
}

static void on_signal(struct supervisor *s, int signo)
{
    struct terminal *terminal = &s->streams->terminal;
    if ((signo == SIGINT || signo == SIGQUIT) && s->started && terminal_sends_signals(terminal)) {
        send_to_init(s, MESSAGE_SIGNAL_GROUP, signo);
    } else if (supervisor_stops_on(signo)) {
        if (!s->outcome->stop_signal)
            s->outcome->stop_signal = signo;
        supervisor_end(s, signo);
    } else if (signo == SIGWINCH && terminal->fd >= 0) {
        terminal_resize(terminal);
    } else if (signo == SIGTSTP) {
        s->suspending = true;
        send_to_init(s, MESSAGE_SIGNAL_GROUP, SIGTSTP);
    } else if (signo == SIGCONT) {
        if (!terminal->taken && !s->relay_paused && terminal_take(terminal))
            send_to_init(s, MESSAGE_RESUME, true);
    } else if (signo == SIGUSR1 || signo == SIGUSR2 || signo == SIGWINCH) {
        send_to_init(s, MESSAGE_SIGNAL, signo);
    }
}

static void print_start_notices(struct supervisor *s)
{
    const struct plan *plan = s->plan;
    strings waived = {0};
    vec_each (notice, &plan->view.notices)
        supervisor_notify(s, *notice);
    for (enum key_id item = 0; item < ITEM_COUNT; item++)
        if (plan->enforced[item].waived)
            vec_push(plan->arena, &waived, key_get(item)->name);
    /* In the list alone, "network" would read as if the network were open. */
    const struct enforcement *network = &plan->enforced[KEY_NETWORK];
    if (waived.count > 0 && plan->backend->isolates)
        supervisor_notify(
            s, text_format(plan->arena,
                           "waived, since the %s back end cannot enforce them in full here: %s%s%s",
                           plan->backend->name, text_join(plan->arena, &waived, ", "),
                           network->waived ? "; as to the network, " : "",
                           network->waived ? network->gap : ""));
}

static void on_started(struct supervisor *s, int master)
{
    s->started = true;
    if (s->plan)
        print_start_notices(s);
    if (master >= 0 && !terminal_attach(&s->streams->terminal, master)) {
        error_add(&s->outcome->error, true, "cannot relay the terminal");
        supervisor_end(s, SIGKILL);
    }
}

static void on_message(struct supervisor *s)
{
    struct message message;
    AUTO_CLOSE int fd = -1;
    if (!message_receive(s->launch.supervisor_end, &message, &fd)) {
        s->ended = true;
        return;
    }
    if (message.kind == MESSAGE_STEP && s->options->trace) {
        s->options->trace(message.text, message.value - s->began);
    } else if (message.kind == MESSAGE_SCRATCH && s->scratch < 0) {
        s->scratch = io_take(&fd);
    } else if (message.kind == MESSAGE_ROOT_TEMPLATE && s->options->root_template &&
               s->options->root_template->fd < 0) {
        s->options->root_template->fd = io_take(&fd);
    } else if (message.kind == MESSAGE_STARTED) {
        on_started(s, io_take(&fd));
    } else if (message.kind == MESSAGE_STOPPED) {
        on_stopped(s, (int)message.value);
    } else if (message.kind == MESSAGE_FAILED) {
        s->ended = true;
        s->launch.fallback_reason = (enum fallback_reason)message.value;
        error_add(&s->outcome->error, false, "%s", message.text);
    } else if (message.kind == MESSAGE_ENDED) {
        s->ended = s->reported = true;
        s->outcome->exit_info = message.exit_info;
        if (*message.text)
            error_add(&s->outcome->error, false, "%s", message.text);
    }
    vec_each (feature, &s->active)
        if (feature->hooks->message)
            feature->hooks->message(feature->state, s, &message, &fd);
}

static void check_output(struct supervisor *s)
{
    const struct streams *streams = s->streams;
    const struct compat_options *compat = &s->options->compat;
    bool cut = streams->output.exceeded && !s->spec->options.limits.truncate_output;
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        const struct pump *pump = &streams->pumps[i];
        /* RLIMIT_FSIZE applies to a spool, but the writer to a pipe gets no SIGXFSZ. */
        bool goes_on =
            compat->ignores_sigxfsz || (compat->survives_file_size && streams->spools[i].pump);
        cut |= pump->own.exceeded && !goes_on;
        /* The command's writes have succeeded, so it must not go on as if they were saved. */
        cut |= pump->failure && pump->to_file;
    }
    if (cut && !s->output_cut)
        supervisor_end(s, SIGKILL);
    s->output_cut = cut;
}

enum {
    WATCH_OUT,
    WATCH_ERR,
    WATCH_SCREEN,
    PUMPS,
    WATCH_KEYS = PUMPS,
    WATCH_FEED,
    WATCH_SIGNALS,
    WATCH_INIT,
    WATCH_STOP,
    WATCHES
};

static struct pump *output_pump(const struct supervisor *s, size_t index)
{
    return index == WATCH_SCREEN ? &s->streams->terminal.output : &s->streams->pumps[index];
}

/* Returns false once init has ended or failed. */
static bool poll_once(struct supervisor *s)
{
    nanos until = s->backstop;
    size_t count = WATCHES;
    struct terminal *terminal = &s->streams->terminal;
    struct pollfd fds[WATCHES + MAX_FEATURE_FDS];
    for (size_t i = 0; i < PUMPS; i++)
        fds[i] = pump_wants(output_pump(s, i));
    fds[WATCH_KEYS] = terminal_wants_input(terminal);
    for (size_t i = 0; s->relay_paused && i <= WATCH_KEYS; i++)
        fds[i].fd = -1;
    fds[WATCH_FEED] = pump_wants(&s->streams->feed);
    fds[WATCH_SIGNALS] = (struct pollfd){.fd = s->signals, .events = POLLIN};
    fds[WATCH_INIT] = (struct pollfd){.fd = s->launch.supervisor_end, .events = POLLIN};
    fds[WATCH_STOP] =
        (struct pollfd){.fd = s->options->stop_fd ? s->options->stop_fd : -1, .events = POLLIN};
    vec_each (feature, &s->active) {
        feature->first_fd = count;
        if (feature->hooks->poll)
            count += feature->hooks->poll(feature->state, fds + count, &until);
    }
    for (size_t i = 0; s->started && i < OUTPUT_STREAMS; i++)
        if (s->streams->spools[i].pump)
            until = smaller(until, s->streams->spools[i].next_check);
    if (!system_poll(fds, count, clock_until(until)))
        return fail_errno(&s->outcome->error, "cannot wait for the command");

    for (size_t i = 0; i < PUMPS; i++)
        if (fds[i].revents)
            pump_step(s->arena, output_pump(s, i), false);
    /* Wait for the start, so that the notices come before the output. */
    for (size_t i = 0; s->started && i < OUTPUT_STREAMS; i++)
        spool_step(&s->streams->spools[i]);
    check_output(s);
    if (fds[WATCH_KEYS].revents && terminal_step_input(s->arena, terminal))
        send_to_init(s, MESSAGE_RESUME, true);
    if (fds[WATCH_FEED].revents)
        streams_step_feed(s->arena, s->streams);
    for (int signo; fds[WATCH_SIGNALS].revents && (signo = system_next_signal(s->signals));)
        on_signal(s, signo);
    vec_each (feature, &s->active)
        if (feature->hooks->event)
            feature->hooks->event(feature->state, s, fds + feature->first_fd);
    if (fds[WATCH_STOP].revents && read(s->options->stop_fd, &(char){0}, 1) == 1)
        supervisor_end(s, SIGTERM);
    if (fds[WATCH_INIT].revents)
        on_message(s);
    else if (clock_now() >= s->backstop)
        return fail(&s->outcome->error, "init did not end the run in time, and was killed");
    return !s->ended;
}

/* In a session, a background process may hold an output open and write for ever. So the pump reads
 * only what is pending, and a duplicate of its source is kept for the session's server to drain. */
static void limit_remaining_output(struct supervisor *s, size_t index)
{
    enum {
        TERMINAL_BYTES = 128 << 10 /* more than a pty buffers; FIONREAD shows only a part */
    };
    struct pump *pump = output_pump(s, index);
    struct pollfd source = {.fd = pump->from};
    int waiting = TERMINAL_BYTES;
    if (pump->from < 0 || !system_poll(&source, 1, 0) || (source.revents & POLLHUP))
        return;
    vec_push(s->arena, &s->still_written, fcntl(pump->from, F_DUPFD_CLOEXEC, 0));
    if (index != WATCH_SCREEN)
        ioctl(pump->from, FIONREAD, &waiting);
    pump->unread = waiting;
}

/* Copies the output that is left after the command has ended. Returns false if the reader has not
 * taken it by the deadline, or within a second of a signal that stops sbx. */
static bool flush_pump(struct supervisor *s, struct pump *pump, nanos deadline)
{
    for (struct pollfd wanted; (wanted = pump_wants(pump)).fd >= 0;) {
        struct pollfd fds[] = {wanted, {.fd = s->signals, .events = POLLIN}};
        nanos timeout = s->outcome->stop_signal ? SECOND : larger(clock_until(deadline), SECOND);
        if (wanted.events == POLLOUT && !system_poll(fds, COUNT(fds), timeout))
            return fail_errno(&s->outcome->error, "cannot copy the rest of the command's output");
        for (int signo; fds[1].revents && (signo = system_next_signal(s->signals));)
            if (supervisor_stops_on(signo) && !s->outcome->stop_signal)
                s->outcome->stop_signal = signo;
        if (wanted.events == POLLIN || fds[0].revents)
            pump_step(s->arena, pump, true);
        else if (!fds[1].revents)
            return false;
    }
    return true;
}

static void finish_spool(struct supervisor *s, struct spool *spool)
{
    const struct exit_info *exit_info = &s->outcome->exit_info;
    struct byte_limit *own = &spool->pump->own;
    spool_finish(spool);
    /* The command's writes have succeeded, so only a signal that arrives now ends the copy. */
    while (spool_flush(spool)) {
        int signo = spool->copied < spool->size ? system_next_signal(s->signals) : 0;
        if (supervisor_stops_on(signo)) {
            s->outcome->stop_signal = signo;
            spool->warning = "sbx was stopped before it had copied all of the command's output";
            break;
        }
    }
    /* The kernel stops a spool at file_size, so only SIGXFSZ or EFBIG shows a write past it. */
    if (s->options->compat.survives_file_size) {
        own->exceeded = false;
    } else if (spool_is_full(spool)) {
        own->exceeded |= exit_info->hit[LIMIT_FILE_SIZE] || exit_info->status != 0;
        s->streams->output.exceeded |= own->exceeded && s->streams->output.left == 0;
        if (!own->exceeded)
            spool->warning = "the output has reached file_size, so any further write failed";
    }
    if (spool->warning)
        vec_push(s->arena, &s->outcome->warnings, spool->warning);
    int still_open = s->spec->options.in_session ? spool_detach(spool) : -1;
    if (still_open >= 0)
        vec_push(s->arena, &s->still_written, still_open);
}

/* The final verdict can differ, since the remaining output can still exceed a limit. */
static void announce_exit(struct supervisor *s)
{
    struct outcome so_far = {.spec = s->spec, .exit_info = s->outcome->exit_info};
    so_far.exit_info.hit[LIMIT_OUTPUT_SIZE] = s->streams->output.exceeded;
    if (s->outcome->error.count == 0)
        outcome_judge(s->arena, &so_far);
    if (!io_write_all(s->options->exit_fd, &so_far.verdict, sizeof so_far.verdict))
        error_add(&s->outcome->error, true, "cannot announce the command's exit");
}

void supervisor_watch(struct supervisor *s)
{
    struct streams *streams = s->streams;
    s->backstop = NEVER;
    /* In a sandbox that serves many commands, the timeout is each command's. */
    nanos timeout = s->launch.serve ? UNLIMITED : s->spec->options.limits.timeout;
    nanos deadline = timeout == UNLIMITED ? NEVER : clock_now() + timeout;
    set_kill_deadline(s, timeout);
    while (poll_once(s))
        continue;
    print_held_notices(s);
    if (s->reported && s->options->exit_fd)
        announce_exit(s);
    for (size_t i = 0; s->spec->options.in_session && i < PUMPS; i++)
        limit_remaining_output(s, i);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        if (streams->spools[i].pump)
            finish_spool(s, &streams->spools[i]);
    /* Outside, a command whose reader stalls would have blocked until its timeout. */
    for (size_t i = 0; s->reported && i < PUMPS; i++) {
        nanos until = i == WATCH_OUT && s->options->exit_fd ? NEVER : deadline;
        if (!flush_pump(s, output_pump(s, i), until) && !s->outcome->stop_signal && until != NEVER)
            s->outcome->exit_info.hit[LIMIT_TIMEOUT] = true;
    }
    terminal_restore(&streams->terminal);
}
