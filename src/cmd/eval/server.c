/* Waits for the caller and the interpreter; see server.h. */
#include "cmd/eval/server.h"

#include "base/os_compat.h"
#include "run/supervisor.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define START_TIMEOUT (60 * SECOND)
#define FIRST_IDLE_CHECK (25 * MILLISECOND)
#define LONGEST_IDLE_CHECK (400 * MILLISECOND)
/* The CPU time that the stopped processes may use between requests. They can continue themselves,
 * as with a timer that sends SIGCONT. */
#define IDLE_CPU_LIMIT SECOND
/* What a guest kernel may use between two checks, since it keeps running. */
#define GUEST_IDLE_CPU (40 * MILLISECOND)

bool server_is_done(const struct eval_server *server)
{
    return server->stop_signal || server->fatal.count > 0;
}

static void take_signals(struct eval_server *server)
{
    for (int signo; (signo = system_next_signal(server->config.runner.signals));)
        if (supervisor_stops_on(signo))
            server->stop_signal = signo;
}

static bool take_line(struct eval_server *server)
{
    struct line line;
    if (server->has_next || !lines_next(&server->input, &line))
        return false;
    eval_input_parse(&line, &server->limits, &server->next);
    return server->has_next = true;
}

void server_drop_next(struct eval_server *server)
{
    eval_input_release(&server->next);
    server->has_next = false;
}

bool server_wait(struct eval_server *server, nanos deadline, bool running)
{
    enum {
        SIGNALS,
        INPUT,
        OUTPUT,
        INTERPRETER
    };
    if (take_line(server))
        return true;
    bool reads = !server->has_next && !server->input.ended;
    /* With no events, poll still reports that the reader of standard output has gone. */
    struct pollfd fds[INTERPRETER + INTERPRETER_FDS] = {
        [SIGNALS] = {.fd = server->config.runner.signals, .events = POLLIN},
        [INPUT] = {.fd = reads ? STDIN_FILENO : -1, .events = POLLIN},
        [OUTPUT] = {.fd = STDOUT_FILENO}};
    if (running)
        interpreter_poll(&server->interpreter, fds + INTERPRETER);
    if (!system_poll(fds, running ? COUNT(fds) : INTERPRETER, clock_until(deadline)))
        error_add(&server->fatal, true, "cannot wait for input");
    if (fds[SIGNALS].revents)
        take_signals(server);
    if (fds[OUTPUT].revents)
        server->stop_signal = SIGPIPE;
    if (fds[INPUT].revents && !lines_fill(&server->input))
        error_add(&server->fatal, true, "cannot read standard input");
    take_line(server);
    return !running || interpreter_transfer(&server->interpreter, fds + INTERPRETER);
}

static void reset(struct eval_server *server, const char *cause)
{
    json_decref(interpreter_end(&server->interpreter));
    server->reset = cause;
}

bool server_pause(struct eval_server *server)
{
    struct eval_processes *processes = &server->interpreter.processes;
    if (!eval_processes_sample(processes, true)) {
        reset(server, "the interpreter's processes could not be stopped, so they were killed");
        return false;
    }
    server->idle_cpu = processes->cpu;
    return true;
}

/* Checks the interpreter between requests. The watchdog for `cpus`, a session's checkpoint or the
 * code's own timer can continue a stopped process. An interpreter that has ended gets no more
 * signals, since its PIDs may have been reused. */
static void check_idle(struct eval_server *server, bool stop_again)
{
    struct interpreter *interpreter = &server->interpreter;
    struct pollfd report = {.fd = interpreter->report, .events = POLLIN};
    nanos before = server->idle_cpu;
    if (!interpreter->supervisor)
        return;
    if (!system_poll(&report, 1, 0) || report.revents)
        reset(server, "the interpreter was ended while no code was running");
    else if (stop_again && server_pause(server) && server->idle_cpu - before > IDLE_CPU_LIMIT)
        reset(server, "the interpreter kept running while it should be stopped, so it was killed");
    server->idle_cpu = interpreter->processes.guest_supervisor
                           ? smaller(before + GUEST_IDLE_CPU, server->idle_cpu)
                           : before;
}

bool server_await_input(struct eval_server *server)
{
    nanos interval = FIRST_IDLE_CHECK;
    nanos due = clock_now() + interval;
    while (!take_line(server) && !server->has_next && !server->input.ended &&
           !server_is_done(server)) {
        server_wait(server, server->interpreter.supervisor ? due : NEVER, false);
        if (clock_now() >= due) {
            check_idle(server, true);
            interval = smaller(2 * interval, LONGEST_IDLE_CHECK);
            due = clock_now() + interval;
        }
    }
    check_idle(server, false);
    return server->has_next && !server_is_done(server);
}

/* No write can block, so a signal ends sbx even if the caller does not read. */
void server_print(struct eval_server *server, const char *text)
{
    for (size_t left = strlen(text); left > 0 && !server_is_done(server);) {
        struct pollfd fds[] = {{.fd = STDOUT_FILENO, .events = POLLOUT},
                               {.fd = server->config.runner.signals, .events = POLLIN}};
        ssize_t count = system_poll(fds, COUNT(fds), LONGEST_IDLE_CHECK) ? 0 : -1;
        if (fds[0].revents)
            count = write(STDOUT_FILENO, text, left < PIPE_BUF ? left : PIPE_BUF);
        else if (count == 0)
            check_idle(server, true);
        if (count >= 0) {
            text += count;
            left -= (size_t)count;
        } else if (errno == EPIPE) {
            server->stop_signal = SIGPIPE;
        } else if (errno != EAGAIN) {
            error_add(&server->fatal, true, "cannot write to standard output");
        }
        if (fds[1].revents)
            take_signals(server);
    }
}

static bool explain_failed_start(struct eval_server *server, bool ended, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *report = interpreter_end(&server->interpreter);
    const char *message = json_string_value(json_object_get(report, "message"));
    const struct buffer *errors = &server->interpreter.outputs[STREAM_ERR].bytes;
    error_add(error, false, "cannot start the Python interpreter %s%s",
              server->config.options.argv.items[0], ended ? "" : ": it did not answer as expected");
    strings lines = text_split(&arena,
                               text_format(&arena, "%s\n%.*s", ended && message ? message : "",
                                           (int)errors->length, errors->data ? errors->data : ""),
                               "\n");
    vec_each (line, &lines)
        error_add(error, false, "%s", *line);
    interpreter_drop_output(&server->interpreter);
    return false;
}

bool server_start_interpreter(struct eval_server *server, struct error *error)
{
    struct interpreter *interpreter = &server->interpreter;
    nanos deadline = clock_now() + START_TIMEOUT;
    struct line line;
    if (!interpreter_start(&server->config, interpreter, error))
        return false;
    interpreter->output_limit = MAX_LINE_BYTES;
    while (!lines_next(&interpreter->channel, &line)) {
        if (server_is_done(server) || clock_now() >= deadline)
            return explain_failed_start(server, false, error);
        if (!server_wait(server, deadline, true))
            return explain_failed_start(server, true, error);
    }
    if (line.length != strlen("ready") || memcmp(line.text, "ready", line.length) != 0 ||
        !interpreter->processes.init)
        return explain_failed_start(server, false, error);
    return server_pause(server) || fail(error, "%s", server->reset);
}

void server_close_interpreter(struct eval_server *server)
{
    struct interpreter *interpreter = &server->interpreter;
    nanos deadline = clock_now() + server->limits.grace;
    if (interpreter->supervisor && !server_is_done(server) &&
        shutdown(interpreter->channel.fd, SHUT_WR) == 0) {
        interpreter->channel.ended = true;
        eval_processes_continue(&interpreter->processes);
        while (server_wait(server, deadline, true) && !server_is_done(server) &&
               clock_now() < deadline)
            continue;
    }
    json_decref(interpreter_end(interpreter));
    interpreter_drop_output(interpreter);
}
