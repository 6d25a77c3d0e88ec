/* Starts and ends the interpreter; see interpreter.h. */
#include "cmd/eval/interpreter.h"

#include "backend/backend.h"
#include "base/io.h"
#include "base/json.h"
#include "base/os_compat.h"
#include "cmd/session/verb.h"
#include "run/report.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10,
    MAX_REPORT_BYTES = 16 << 20
};

static const char program[] = {
#include "interpreter.inc"
    0};

/* The supervisor's ends of the descriptors. The first three are the standard streams. */
enum {
    END_REPORT = 3,
    ENDS
};

strings interpreter_command(struct arena *arena, const strings *python)
{
    strings argv = {0};
    vec_each (word, python)
        vec_push(arena, &argv, *word);
    if (argv.count == 0)
        vec_push(arena, &argv, "python3");
    strings_add(arena, &argv, "-u", "-c",
                text_format(arena,
                            "import sys; exec(compile(sys.stdin.buffer.read(%zu), '<sbx eval>', "
                            "'exec'), {'__name__': 'sbx'})",
                            strlen(program)));
    return argv;
}

static int supervise_run(struct interpreter_config *config, const int ends[ENDS])
{
    struct arena *arena = config->runner.arena;
    struct outcome outcome = {0};
    memcpy(config->options.streams, ends, sizeof config->options.streams);
    config->options.no_terminal = true;
    run(arena, &config->runner, config->policy, &config->options, &outcome);
    const char *report = json_line(arena, report_json(arena, &outcome));
    return io_write_all(ends[END_REPORT], report, strlen(report)) ? 0 : EXIT_SBX_FAILED;
}

static int supervise_in_session(struct interpreter_config *config, const int ends[ENDS])
{
    struct arena *arena = config->runner.arena;
    strings *argv = &config->session_exec;
    for (int number = 0; number < END_REPORT; number++)
        if (dup2(ends[number], number) < 0)
            return EXIT_SBX_FAILED;
    if (fcntl(ends[END_REPORT], F_SETFD, 0) < 0)
        return EXIT_SBX_FAILED;
    strings_add(arena, argv, "--quiet", "--grace", "0", "--report-fd",
                text_format(arena, "%d", ends[END_REPORT]), "--");
    vec_each (word, &config->options.argv)
        vec_push(arena, argv, *word);
    return session_exec((int)argv->count, (char **)argv->items);
}

static void close_descriptors(struct interpreter *interpreter)
{
    io_close(&interpreter->channel.fd);
    io_close(&interpreter->report);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        io_close(&interpreter->outputs[i].fd);
}

static bool open_descriptors(struct interpreter *interpreter, int ends[ENDS], struct error *error)
{
    int *const own[ENDS] = {&interpreter->channel.fd, &interpreter->outputs[STREAM_OUT].fd,
                            &interpreter->outputs[STREAM_ERR].fd, &interpreter->report};
    for (size_t i = 0; i < ENDS; i++)
        *own[i] = ends[i] = -1;
    for (size_t i = 0; i < ENDS; i++) {
        int pair[2];
        if (!(i == STDIN_FILENO ? io_channel(pair) : io_pipe(pair)))
            return fail_errno(error, "cannot make a pipe to the interpreter");
        *own[i] = pair[0];
        ends[i] = pair[1];
        if (i != END_REPORT && !io_set_nonblocking(pair[0]))
            return fail_errno(error, "cannot set O_NONBLOCK");
    }
    return eval_processes_expect(interpreter->channel.fd, error);
}

bool interpreter_start(struct interpreter_config *config, struct interpreter *interpreter,
                       struct error *error)
{
    int ends[ENDS];
    pid_t parent = getpid();
    bool opened = open_descriptors(interpreter, ends, error);
    pid_t child = opened ? fork() : -1;
    if (child == 0) {
        /* In a process group of its own, it gets no signal from the caller's terminal. */
        close_descriptors(interpreter);
        _exit(setpgid(0, 0) < 0 || !eval_end_with_parent(parent) ? EXIT_SBX_FAILED
              : config->policy                                   ? supervise_run(config, ends)
                               : supervise_in_session(config, ends));
    }
    if (opened && child < 0)
        error_add(error, true, "cannot start the interpreter's supervisor");
    for (size_t i = 0; i < ENDS; i++)
        io_close(&ends[i]);
    if (child < 0) {
        close_descriptors(interpreter);
        return false;
    }
    interpreter->supervisor = child;
    if (config->policy && backend_preferred(config->policy)->guest_kernel)
        interpreter->processes.guest_supervisor = child;
    interpreter_send(interpreter, program);
    return true;
}

/* After an error the bytes are dropped. The interpreter has gone or now reads end-of-file, and the
 * report will say how it ended. */
static void flush(struct interpreter *interpreter)
{
    struct buffer *unsent = &interpreter->unsent;
    ssize_t count = send(interpreter->channel.fd, unsent->data + interpreter->sent,
                         unsent->length - interpreter->sent, MSG_NOSIGNAL);
    bool failed = count < 0 && errno != EAGAIN;
    if (failed)
        shutdown(interpreter->channel.fd, SHUT_WR);
    if (failed || (count >= 0 && (interpreter->sent += (size_t)count) == unsent->length))
        interpreter->sent = unsent->length = 0;
}

void interpreter_send(struct interpreter *interpreter, const char *text)
{
    buffer_add(&interpreter->send_arena, &interpreter->unsent, text, strlen(text));
    flush(interpreter);
}

/* Past the limit, it keeps only the last bytes, in which the marker may have begun. Returns whether
 * it read anything. */
static bool read_output(struct interpreter *interpreter, struct interpreter_output *output)
{
    char chunk[READ_BYTES];
    ssize_t count = read(output->fd, chunk, sizeof chunk);
    if (count == 0 || (count < 0 && errno != EAGAIN))
        io_close(&output->fd);
    if (count <= 0)
        return false;
    struct buffer *bytes = &output->bytes;
    size_t marker_length = interpreter->marker ? strlen(interpreter->marker) : 0;
    size_t from = bytes->length > marker_length ? bytes->length - marker_length : 0;
    buffer_add(&interpreter->output_arena, bytes, chunk, (size_t)count);
    char *found = marker_length ? memmem(bytes->data + from, bytes->length - from,
                                         interpreter->marker, marker_length)
                                : NULL;
    if (found) {
        bytes->length -= marker_length;
        memmove(found, found + marker_length, bytes->length - (size_t)(found - bytes->data));
        output->complete = true;
    }
    if (bytes->length > interpreter->output_limit + marker_length) {
        memmove(bytes->data + interpreter->output_limit,
                bytes->data + bytes->length - marker_length, marker_length);
        bytes->length = interpreter->output_limit + marker_length;
        output->truncated = true;
    }
    return true;
}

enum {
    POLL_CHANNEL = OUTPUT_STREAMS,
    POLL_REPORT
};

void interpreter_poll(const struct interpreter *interpreter, struct pollfd fds[INTERPRETER_FDS])
{
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        fds[i] = (struct pollfd){.fd = interpreter->outputs[i].fd, .events = POLLIN};
    fds[POLL_CHANNEL] =
        (struct pollfd){.fd = interpreter->channel.ended ? -1 : interpreter->channel.fd,
                        .events = interpreter->unsent.length ? POLLIN | POLLOUT : POLLIN};
    fds[POLL_REPORT] = (struct pollfd){.fd = interpreter->report, .events = POLLIN};
}

bool interpreter_transfer(struct interpreter *interpreter, const struct pollfd fds[INTERPRETER_FDS])
{
    struct lines *channel = &interpreter->channel;
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        if (fds[i].revents)
            read_output(interpreter, &interpreter->outputs[i]);
    if (fds[POLL_CHANNEL].revents & POLLOUT)
        flush(interpreter);
    if (fds[POLL_CHANNEL].revents & ~POLLOUT) {
        if (channel->count == 0 && !interpreter->processes.init)
            eval_processes_identify(channel->fd, &interpreter->processes);
        channel->ended |= !lines_fill(channel);
    }
    return !fds[POLL_REPORT].revents;
}

json_t *interpreter_end(struct interpreter *interpreter)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer text = {0};
    struct pollfd fds[INTERPRETER_FDS];
    if (!interpreter->supervisor)
        return NULL;
    kill(interpreter->supervisor, SIGTERM);
    /* The supervisor may still have output to deliver. */
    interpreter->channel.ended = true;
    do
        interpreter_poll(interpreter, fds);
    while (system_poll(fds, COUNT(fds), NEVER) && interpreter_transfer(interpreter, fds));
    bool reported = io_read_all(&arena, interpreter->report, MAX_REPORT_BYTES, &text);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        while (!interpreter->outputs[i].truncated &&
               read_output(interpreter, &interpreter->outputs[i]))
            continue;
    close_descriptors(interpreter);
    waitpid(interpreter->supervisor, NULL, 0);

    lines_close(&interpreter->channel);
    arena_release(&interpreter->send_arena);
    arena_release(&interpreter->processes.arena);
    interpreter->supervisor = 0;
    interpreter->channel = (struct lines){.fd = -1};
    interpreter->unsent = (struct buffer){0};
    interpreter->sent = 0;
    interpreter->processes = (struct eval_processes){0};
    return reported && text.data ? json_loadb(text.data, text.length, 0, NULL) : NULL;
}

void interpreter_drop_output(struct interpreter *interpreter)
{
    arena_release(&interpreter->output_arena);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        interpreter->outputs[i] = (struct interpreter_output){.fd = interpreter->outputs[i].fd};
}
