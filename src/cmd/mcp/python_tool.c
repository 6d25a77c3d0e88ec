/* run_python: a client of `sbx eval --session`, which it starts at the first call; see tools.h. */
#include "cmd/mcp/tools.h"

#include "base/io.h"
#include "base/os_compat.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10
};

static bool start(struct tool_call *call)
{
    int channel[2] = {-1, -1};
    int notices[2] = {-1, -1};
    strings argv = {0};
    strings_add(&call->arena, &argv, "eval", "--session", call->session);
    /* Nothing reads the notices between calls, so their writer must not block. */
    bool made = (io_channel(channel) && io_pipe(notices) && io_set_nonblocking(notices[0]) &&
                 io_set_nonblocking(notices[1])) ||
                fail_errno(&call->error, "cannot make a pipe");
    pid_t pid =
        made ? child_start(&call->arena, &argv, (const int[]){channel[1], channel[1], notices[1]},
                           3, &call->error)
             : -1;
    if (pid > 0)
        *call->python = (struct python){pid, io_take(&channel[0]), io_take(&notices[0])};
    for (int end = 0; end < 2; end++) {
        io_close(&channel[end]);
        io_close(&notices[end]);
    }
    return pid > 0;
}

void python_close(struct python *python)
{
    if (python->pid == 0)
        return;
    kill(python->pid, SIGTERM);
    io_close(&python->channel);
    io_close(&python->notices);
    child_wait(python->pid);
    python->pid = 0;
}

/* Returns false if sbx eval has ended. It bounds the length of its replies. */
static bool exchange(struct tool_call *call, const char *request, struct buffer *reply)
{
    static const char cancel[] = "{\"cancel\": true}\n";
    int channel = call->python->channel;
    struct pollfd fds[] = {{.fd = channel, .events = POLLIN},
                           {.fd = call->cancel, .events = POLLIN}};
    if (!io_write_all(channel, request, strlen(request)) || !io_write_all(channel, "\n", 1))
        return false;
    while (reply->length == 0 || reply->data[reply->length - 1] != '\n') {
        char bytes[READ_BYTES];
        if (!system_poll(fds, COUNT(fds), NEVER))
            return fail_errno(&call->error, "cannot wait for sbx eval");
        if (fds[1].revents) {
            fds[1] = (struct pollfd){.fd = -1};
            if (!io_write_all(channel, cancel, strlen(cancel)))
                return false;
        }
        if (!fds[0].revents)
            continue;
        ssize_t got = read(channel, bytes, sizeof bytes);
        if (got <= 0)
            return false;
        buffer_add(&call->arena, reply, bytes, (size_t)got);
    }
    return true;
}

static struct output whole(const char *text, size_t length)
{
    return (struct output){{.data = (char *)text, .length = length}, length};
}

static json_t *set_cut(struct tool_call *call, const char *name, const json_t *text)
{
    struct output output = whole(json_string_value(text), json_string_length(text));
    return call_set_output(call, name, &output);
}

/* The text of the result, cut from the reply's line, because Jansson cannot hold large integers.
 * The result ends at the last match of `after`: a key inside the result can match too, but a string
 * cannot, since its quotes are escaped. */
static struct output result_text(const struct buffer *line)
{
    static const char before[] = "\"result\": ";
    static const char after[] = ", \"result_repr\": ";
    const char *start = strstr(line->data, before);
    const char *end = NULL;
    for (const char *at = start; at && (at = strstr(at + 1, after));)
        end = at;
    return end ? whole(start + strlen(before), (size_t)(end - start) - strlen(before))
               : whole("", 0);
}

static void add_value(struct tool_call *call, json_t *reply, const struct buffer *line, bool exact)
{
    json_t *value = json_object_get(reply, "result");
    struct output text = result_text(line);
    if (json_is_string(json_object_get(reply, "result_repr"))) {
        call_add_text(call, "result",
                      set_cut(call, "result_repr", json_object_get(reply, "result_repr")));
    } else if (!exact || text.total > MAX_TEXT_BYTES) {
        call_add_text(call, "result", call_set_output(call, "result_repr", &text));
    } else if (!json_is_null(value)) {
        json_auto_t *shown = output_text(&text);
        json_object_set(call->structured, "result", value);
        call_add_text(call, "result", shown);
    }
}

static void add_exception(struct tool_call *call, json_t *exception)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_t *cut = json_object();
    json_object_foreach(exception, name, value)
    {
        struct output text = whole(json_string_value(value), json_string_length(value));
        json_object_set_new(cut, name,
                            json_is_string(value) ? output_text(&text) : json_incref(value));
    }
    json_object_set_new(call->structured, "error", cut);
    json_t *traceback = json_object_get(cut, "traceback");
    json_t *shown = json_string_length(traceback) ? traceback : json_object_get(cut, "message");
    call_add_text(call, NULL, shown);
    if (json_is_string(shown))
        call_explain_errors(call, json_string_value(shown));
}

/* HTML is left out: its object's repr is in the result. */
static void add_images(struct tool_call *call, json_t *outputs)
{
    size_t room = (size_t)MAX_IMAGE_BYTES / 3 * 4;
    size_t index = 0;
    json_t *output = NULL;
    json_array_foreach(outputs, index, output)
    {
        const char *mime = NULL;
        const char *base64 = NULL;
        if (json_unpack(output, "{s:s, s:s}", "mime", &mime, "base64", &base64) != 0 ||
            !text_equal(mime, "image/png"))
            continue;
        if (strlen(base64) > room) {
            call_add_note(call, "[sbx: images were left out, past the limit of 3 MiB for a call]");
            return;
        }
        room -= strlen(base64);
        call_add_image(call, mime, base64);
    }
}

/* A reply of sbx eval lists no refusals, but a command's report lists all those of the session
 * while the command ran. So a command that only waits for EOF runs for as long as the code does. */
static bool begin_refusal_watch(struct tool_call *call, struct child *watch)
{
    strings_add(&call->arena, &watch->argv, "session", "exec", call->session, "-q",
                text_format(&call->arena, "--report-fd=%d", CHILD_REPORT_FD), "-c",
                "echo sbx mcp is watching for refusals; read -r line");
    if (!child_begin(&call->arena, watch, &call->error))
        return false;
    output_read(&call->arena, &watch->out, &watch->pipes[STDOUT_FILENO]);
    return true;
}

static void finish_refusal_watch(struct tool_call *call, struct child *watch)
{
    if (!child_finish(&call->arena, watch, -1, &call->error))
        return;
    json_auto_t *report = json_loads(watch->report.kept.data, 0, NULL);
    call_explain_report(call, report);
}

static void add_reply(struct tool_call *call, const struct buffer *line)
{
    json_error_t cause;
    json_auto_t *reply = json_loads(line->data, JSON_ALLOW_NUL, &cause);
    bool exact = reply != NULL;
    if (!exact)
        reply = json_loads(line->data, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &cause);
    const char *verdict = json_string_value(json_object_get(reply, "verdict"));
    if (!verdict) {
        error_add(&call->error, false, "the code ran, but its result cannot be returned: %s",
                  cause.text);
        return;
    }
    call->failed = !text_equal(verdict, "ok");
    call->structured = json_pack("{s:s, s:n, s:n, s:n, s:[]}", "verdict", verdict, "result",
                                 "result_repr", "error", "refusals");
    static const char *const copied[] = {"message", "restarted", "wall_seconds"};
    for (size_t i = 0; i < COUNT(copied); i++)
        json_object_set(call->structured, copied[i], json_object_get(reply, copied[i]));
    call_add_text(call, NULL, set_cut(call, "stdout", json_object_get(reply, "stdout")));
    call_add_text(call, "stderr", set_cut(call, "stderr", json_object_get(reply, "stderr")));
    if (json_is_true(json_object_get(reply, "stdout_truncated")) ||
        json_is_true(json_object_get(reply, "stderr_truncated")))
        call_add_note(call, "[sbx: the end of the output was dropped too]");
    add_value(call, reply, line, exact);
    if (json_is_object(json_object_get(reply, "error")))
        add_exception(call, json_object_get(reply, "error"));
    add_images(call, json_object_get(reply, "outputs"));
    call_add_text(call, NULL, json_object_get(reply, "message"));
    if (json_is_true(json_object_get(reply, "restarted")))
        call_add_note(call, "The interpreter was restarted, so its earlier variables are gone.");
    if (json_array_size(call->content) == 0)
        call_add_note(call, "ok, with no value and no output");
}

void tool_run_python(struct tool_call *call)
{
    struct buffer reply = {0};
    struct output notices = {0};
    struct child watch = {.has_report = true};
    /* The tool's arguments are a subset of a request's fields. */
    AUTO_FREE char *request = json_dumps(call->arguments, JSON_COMPACT);
    if (!request) {
        error_add(&call->error, false, "cannot encode the request");
        return;
    }
    if ((call->python->pid == 0 && !start(call)) || !begin_refusal_watch(call, &watch))
        return;
    bool answered = exchange(call, request, &reply);
    output_read(&call->arena, &notices, &call->python->notices);
    if (answered) {
        add_reply(call, &reply);
    } else {
        call_fail_with(call, &notices);
        python_close(call->python);
    }
    finish_refusal_watch(call, &watch);
}
