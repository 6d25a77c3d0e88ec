/* Reads requests, starts a thread for each tool call, and sends the results; see server.h. */
#include "cmd/mcp/server.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "cmd/mcp/protocol.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define PROGRESS_INTERVAL SECOND
#define WAIT_AFTER_INPUT (5 * SECOND)

enum {
    MAX_RUNNING = 16,
    MAX_PENDING = 64, /* running or waiting */
    THREAD_STACK_BYTES = 4 << 20
};

struct pending {
    struct request request;
    struct tool_call call;
    pthread_t thread;
    int channel; /* -1 until it runs; shut down to cancel it, and readable when it has ended */
    bool cancelled;
    nanos received_at;
    nanos progress_at;
};

struct server {
    const char *session;
    const char *instructions;
    int signals;
    struct error *error;
    bool stopping;
    nanos stop_at;
    struct lines input;
    struct python python;
    struct pending *pending[MAX_PENDING]; /* oldest first */
    size_t count;
};

/* Writes no more than a pipe takes without blocking, so that a signal is seen even while the client
 * does not read. */
static void write_output(struct server *server, const char *bytes, size_t length)
{
    while (length > 0 && !server->stopping) {
        struct pollfd fds[] = {{.fd = STDOUT_FILENO, .events = POLLOUT},
                               {.fd = server->signals, .events = POLLIN}};
        ssize_t written = system_poll(fds, COUNT(fds), NEVER) ? 0 : -1;
        if (fds[0].revents)
            written = write(STDOUT_FILENO, bytes, length < PIPE_BUF ? length : PIPE_BUF);
        if (written < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (written < 0 && errno != EPIPE)
            error_add(server->error, true, "cannot write to standard output");
        server->stopping = written < 0 || fds[1].revents;
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        }
    }
}

/* Takes over the message. json_line is not used, because it rounds numbers. */
static void send_message(struct server *server, json_t *message)
{
    AUTO_FREE char *text = json_dumps(message, JSON_COMPACT);
    json_decref(message);
    if (!text) {
        error_add(server->error, false, "cannot encode a message");
        server->stopping = true;
        return;
    }
    size_t length = strlen(text);
    text[length] = '\n';
    write_output(server, text, length + 1);
}

static void *run_call(void *data)
{
    struct pending *pending = data;
    pending->request.tool->run(&pending->call);
    shutdown(pending->call.cancel, SHUT_RDWR);
    return NULL;
}

static bool start_call(struct pending *pending)
{
    int ends[2];
    pthread_attr_t attributes;
    if (!io_channel(ends))
        return fail_errno(&pending->call.error, "cannot make a channel");
    pending->channel = ends[0];
    pending->call.cancel = ends[1];
    int cause = pthread_attr_init(&attributes);
    if (!cause) {
        cause = pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
        if (!cause)
            cause = pthread_create(&pending->thread, &attributes, run_call, pending);
        pthread_attr_destroy(&attributes);
    }
    if (!cause)
        return true;
    io_close(&pending->channel);
    errno = cause;
    return fail_errno(&pending->call.error, "cannot start a thread");
}

/* Waits for the call's thread, if it has one, and answers unless the call was cancelled. */
static void finish_call(struct server *server, size_t index)
{
    struct pending *pending = server->pending[index];
    if (pending->channel >= 0)
        pthread_join(pending->thread, NULL);
    if (!pending->cancelled)
        send_message(server, request_response(&pending->request, call_result(&pending->call)));
    io_close(&pending->channel);
    io_close(&pending->call.cancel);
    json_decref(pending->call.content);
    json_decref(pending->call.structured);
    arena_release(&pending->call.arena);
    request_release(&pending->request);
    free(pending);
    for (server->count--; index < server->count; index++)
        server->pending[index] = server->pending[index + 1];
}

static bool must_wait(const struct server *server, size_t index)
{
    for (size_t earlier = 0; earlier < index; earlier++) {
        const struct tool *tool = server->pending[earlier]->request.tool;
        if (tool->order == ORDER_ALL_TOOLS ||
            (tool->order == ORDER_SAME_TOOL && tool == server->pending[index]->request.tool))
            return true;
    }
    return false;
}

static void start_calls(struct server *server)
{
    size_t running = 0;
    for (size_t i = 0; i < server->count; i++)
        running += server->pending[i]->channel >= 0;
    for (size_t i = 0; i < server->count && running < MAX_RUNNING;) {
        if (server->pending[i]->channel >= 0 || must_wait(server, i))
            i++;
        else if (start_call(server->pending[i]))
            running++;
        else
            finish_call(server, i);
    }
}

static void cancel_call(struct server *server, size_t index)
{
    struct pending *pending = server->pending[index];
    pending->cancelled = true;
    if (pending->channel >= 0)
        shutdown(pending->channel, SHUT_WR);
    else
        finish_call(server, index);
}

/* Returns `count` if no call has that id. */
static size_t find_call(const struct server *server, const json_t *id)
{
    size_t index = 0;
    while (index < server->count && (server->pending[index]->cancelled ||
                                     !json_equal(server->pending[index]->request.id, id)))
        index++;
    return index;
}

/* Takes over the request, or sets its response. */
static void queue_call(struct server *server, struct request *request)
{
    if (find_call(server, request->id) < server->count) {
        request->response =
            request_error(request, RPC_INVALID_REQUEST, "a call with this id has not ended yet");
        return;
    }
    struct pending *pending = server->count < MAX_PENDING ? malloc(sizeof *pending) : NULL;
    if (!pending) {
        request->response = request_error(request, RPC_INTERNAL_ERROR,
                                          "%zu calls are pending; wait for one", server->count);
        return;
    }
    nanos now = clock_now();
    *pending = (struct pending){.request = *request,
                                .call = {.session = server->session,
                                         .python = &server->python,
                                         .arguments = request->arguments,
                                         .cancel = -1,
                                         .content = json_array()},
                                .channel = -1,
                                .received_at = now,
                                .progress_at = now + PROGRESS_INTERVAL};
    *request = (struct request){0};
    server->pending[server->count++] = pending;
}

static void read_requests(struct server *server)
{
    struct line line;
    if (!lines_fill(&server->input)) {
        error_add(server->error, true, "cannot read standard input");
        server->stopping = true;
    }
    if (server->input.ended)
        server->stop_at = clock_now() + WAIT_AFTER_INPUT;
    while (!server->stopping && lines_next(&server->input, &line)) {
        struct request request = request_parse(&line, server->instructions);
        size_t cancelled = find_call(server, request.cancelled_id);
        if (cancelled < server->count)
            cancel_call(server, cancelled);
        if (request.tool)
            queue_call(server, &request);
        if (request.response)
            send_message(server, json_incref(request.response));
        request_release(&request);
    }
}

/* Returns when the next notification is due. */
static nanos send_progress(struct server *server)
{
    nanos now = clock_now();
    nanos next = NEVER;
    for (size_t i = 0; i < server->count; i++) {
        struct pending *pending = server->pending[i];
        if (!pending->request.progress_token || pending->cancelled)
            continue;
        if (pending->progress_at <= now) {
            send_message(
                server, request_progress(&pending->request, (now - pending->received_at) / SECOND));
            pending->progress_at = now + PROGRESS_INTERVAL;
        }
        next = smaller(next, pending->progress_at);
    }
    return next;
}

static void serve_once(struct server *server)
{
    enum {
        INPUT,
        OUTPUT,
        SIGNALS,
        CALLS
    };
    nanos wake_at = smaller(send_progress(server), server->stop_at);
    struct pollfd fds[CALLS + MAX_PENDING] = {
        [INPUT] = {.fd = server->input.ended ? -1 : STDIN_FILENO, .events = POLLIN},
        [OUTPUT] = {.fd = STDOUT_FILENO},
        [SIGNALS] = {.fd = server->signals, .events = POLLIN}};
    size_t count = server->count;
    for (size_t i = 0; i < count; i++)
        fds[CALLS + i] = (struct pollfd){.fd = server->pending[i]->channel, .events = POLLIN};
    if (!system_poll(fds, CALLS + count, larger(clock_until(wake_at), 0)))
        error_add(server->error, true, "cannot wait for requests");
    if (server->error->count > 0 || fds[OUTPUT].revents || fds[SIGNALS].revents ||
        clock_now() >= server->stop_at) {
        server->stopping = true;
        return;
    }
    for (size_t i = count; i-- > 0;)
        if (fds[CALLS + i].revents)
            finish_call(server, i);
    if (fds[INPUT].revents)
        read_requests(server);
    if (!server->stopping)
        start_calls(server);
}

bool mcp_serve(const char *session, const char *instructions, int signals, struct error *error)
{
    struct server server = {.session = session,
                            .instructions = instructions,
                            .signals = signals,
                            .error = error,
                            .stop_at = NEVER,
                            .input.fd = STDIN_FILENO};
    while (!server.stopping && (!server.input.ended || server.count > 0))
        serve_once(&server);
    for (size_t i = server.count; i-- > 0;)
        cancel_call(&server, i);
    while (server.count > 0)
        finish_call(&server, 0);
    python_close(&server.python);
    lines_close(&server.input);
    return error->count == 0;
}
