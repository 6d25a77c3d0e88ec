/* Runs one request under its limits; see server.h. Trusts nothing from the interpreter. */
#include "cmd/eval/server.h"

#include "base/json.h"
#include "base/os_compat.h"
#include "policy/units.h"
#include "run/report.h"

#include <string.h>

#define SAMPLE_INTERVAL (10 * MILLISECOND)

enum {
    /* The wait after a sample, as a multiple of the time that the sample took. */
    SAMPLE_WAIT_FACTOR = 10
};

struct evaluation {
    struct eval_server *server;
    struct interpreter *interpreter;
    struct eval_input *request;
    struct eval_reply *reply; /* its verdict is VERDICT_OK until sbx gives another */
    const char *token;
    nanos began; /* moved forward by the time that the caller takes to answer calls */
    nanos cpu_before;
    nanos next_sample;
    nanos kill_at; /* NEVER until the code is interrupted */
};

/* Only the first failure of a request is recorded. */
static void set_verdict(struct evaluation *e, enum verdict verdict, const char *message)
{
    if (e->reply->verdict != VERDICT_OK)
        return;
    e->reply->verdict = verdict;
    e->reply->message = message;
}

static const char *limit_message(struct evaluation *e, enum key_id key, int64_t limit)
{
    struct arena *arena = &e->request->arena;
    return text_format(arena, "the request passed its limit, %s = %s", key_get(key)->name,
                       units_format(arena, key_get(key)->type, limit));
}

static void kill_interpreter(struct evaluation *e)
{
    json_decref(interpreter_end(e->interpreter));
}

static void interrupt(struct evaluation *e, enum verdict verdict, const char *message)
{
    set_verdict(e, verdict, message);
    if (e->kill_at != NEVER)
        return;
    e->kill_at = clock_now() + e->request->limits.grace;
    if (e->reply->final.object)
        return;
    interpreter_send(e->interpreter, "interrupt\n");
    eval_processes_interrupt(&e->interpreter->processes);
}

/* Takes the figures of the last sample. The policy's own memory limit is the sandbox's to enforce.
 */
static void check_usage(struct evaluation *e)
{
    const struct eval_processes *processes = &e->interpreter->processes;
    const struct eval_limits *limits = &e->request->limits;
    struct eval_reply *reply = e->reply;
    reply->cpu = processes->cpu - e->cpu_before;
    reply->peak_bytes = larger(reply->peak_bytes, processes->used_bytes);
    if (limits->memory_bytes < e->server->limits.memory_bytes &&
        reply->peak_bytes > limits->memory_bytes) {
        set_verdict(e, VERDICT_MEMORY, limit_message(e, KEY_MEMORY, limits->memory_bytes));
        kill_interpreter(e);
    } else if (reply->cpu > limits->cpu_time && e->kill_at == NEVER) {
        interrupt(e, VERDICT_CPU_TIME, limit_message(e, KEY_CPU_TIME, limits->cpu_time));
    }
}

static void check_output(struct evaluation *e)
{
    const struct interpreter_output *outputs = e->interpreter->outputs;
    size_t held = outputs[STREAM_OUT].bytes.length + outputs[STREAM_ERR].bytes.length;
    if (!e->request->limits.truncate_output && e->kill_at == NEVER &&
        (int64_t)held > e->request->limits.output_bytes)
        interrupt(e, VERDICT_OUTPUT_SIZE,
                  limit_message(e, KEY_OUTPUT_SIZE, e->request->limits.output_bytes));
}

static nanos deadline_of(const struct evaluation *e)
{
    nanos timeout = e->request->limits.timeout;
    return e->kill_at != NEVER ? e->kill_at : timeout == UNLIMITED ? NEVER : e->began + timeout;
}

static void check_limits(struct evaluation *e)
{
    nanos now = clock_now();
    if (now >= e->kill_at) {
        kill_interpreter(e);
        return;
    }
    if (now >= deadline_of(e))
        interrupt(e, VERDICT_TIMEOUT, limit_message(e, KEY_TIMEOUT, e->request->limits.timeout));
    if (now < e->next_sample)
        return;
    if (eval_processes_sample(&e->interpreter->processes, false)) {
        check_usage(e);
    } else {
        set_verdict(e, VERDICT_ERROR, "the interpreter's processes could not be measured");
        kill_interpreter(e);
    }
    e->next_sample = now + larger(SAMPLE_INTERVAL, SAMPLE_WAIT_FACTOR * (clock_now() - now));
}

static void take_cancel(struct evaluation *e)
{
    struct eval_server *server = e->server;
    if (!server->has_next || server->next.kind != INPUT_CANCEL)
        return;
    if (eval_input_cancels(&server->next, e->request))
        interrupt(e, VERDICT_CANCELLED, "the request was cancelled");
    server_drop_next(server);
}

static const char *error_answer(struct arena *arena, const char *message)
{
    json_auto_t *answer = json_pack("{so}", "error", json_text(message));
    return json_line(arena, answer);
}

/* If the caller sends a new request instead of the answer, the call fails and that request stays
 * queued. */
static const char *await_answer(struct evaluation *e, struct arena *arena)
{
    struct eval_server *server = e->server;
    const struct eval_input *next = &server->next;
    while (e->kill_at == NEVER && server_await_input(server) && next->kind == INPUT_CANCEL &&
           e->interpreter->supervisor)
        take_cancel(e);
    server->answer_may_follow = e->kill_at != NEVER;
    if (server->answer_may_follow || !server->has_next || next->kind == INPUT_REQUEST)
        return error_answer(arena, "the caller did not answer the call");
    const char *answer =
        next->error.count == 0
            ? text_format(arena, "%s\n", next->text)
            : error_answer(arena, text_format(arena, "the caller's answer is invalid: %s",
                                              next->error.text));
    server_drop_next(server);
    return answer;
}

/* The sandbox is stopped while the caller works, and that time is not charged. */
static void forward_call(struct evaluation *e, const struct eval_message *message)
{
    AUTO_ARENA struct arena arena = {0};
    if (e->kill_at != NEVER) {
        interpreter_send(e->interpreter, error_answer(&arena, e->reply->message));
        return;
    }
    nanos paused_at = clock_now();
    if (!server_pause(e->server))
        return;
    json_auto_t *name = json_text(message->call);
    const char *id = e->request->id;
    server_print(e->server, text_format(&arena, "{%s\"call\": %s, \"args\": %s, \"kwargs\": %s}\n",
                                        id ? text_format(&arena, "\"id\": %s, ", id) : "",
                                        text_trim(&arena, json_line(&arena, name)), message->args,
                                        message->kwargs));
    const char *answer = await_answer(e, &arena);
    nanos pause = clock_now() - paused_at;
    e->began += pause;
    if (!e->interpreter->supervisor)
        return;
    interpreter_send(e->interpreter, answer);
    eval_processes_continue(&e->interpreter->processes);
}

static void refuse_message(struct evaluation *e, const char *cause)
{
    set_verdict(e, VERDICT_ERROR,
                text_format(&e->request->arena,
                            "the code wrote an invalid message to the protocol's descriptor: %s",
                            cause));
    kill_interpreter(e);
}

static void read_messages(struct evaluation *e)
{
    const json_t *functions = json_object_get(e->request->object, "functions");
    struct lines *channel = &e->interpreter->channel;
    for (struct line line; e->interpreter->supervisor && lines_next(channel, &line);) {
        struct eval_message message;
        struct error cause = {0};
        if (e->reply->final.object) {
            refuse_message(e, "it follows the end of the request");
        } else if (!eval_message_parse(&line, e->token, functions, &message, &cause)) {
            refuse_message(e, cause.text);
        } else if (e->interpreter->unsent.length > MAX_LINE_BYTES) {
            json_decref(message.object);
            refuse_message(e, "the answers to earlier calls have not been read");
        } else if (message.call) {
            forward_call(e, &message);
            json_decref(message.object);
        } else {
            e->reply->final = message;
        }
    }
    if (channel->dropping)
        refuse_message(e, "it is longer than 16 MiB");
}

/* Even an exit with status 0 is a failure, since the code did not run to its end. */
static void explain_exit(struct evaluation *e)
{
    struct eval_reply *reply = e->reply;
    reply->report = interpreter_end(e->interpreter);
    const char *name = json_string_value(json_object_get(reply->report, "verdict"));
    const char *message = json_string_value(json_object_get(reply->report, "message"));
    const json_t *code = json_object_get(reply->report, "exit_code");
    enum verdict verdict = VERDICT_ERROR;
    for (enum verdict other = VERDICT_OK; name && other <= VERDICT_FILE_SIZE; other++)
        if (text_equal(name, report_verdict_name(other)))
            verdict = other == VERDICT_OK ? VERDICT_EXIT : other;
    if (verdict == VERDICT_EXIT)
        message = text_format(&e->request->arena, "the interpreter exited with status %d",
                              (int)json_integer_value(code));
    if (verdict == VERDICT_MEMORY)
        reply->peak_bytes =
            larger(reply->peak_bytes,
                   json_integer_value(json_object_get(reply->report, "peak_memory_bytes")));
    set_verdict(e, verdict, message ? message : "the interpreter's supervisor was killed");
}

static bool is_complete(const struct evaluation *e)
{
    return e->reply->final.object && e->interpreter->outputs[STREAM_OUT].complete &&
           e->interpreter->outputs[STREAM_ERR].complete;
}

static void begin(struct evaluation *e)
{
    struct arena *arena = &e->request->arena;
    struct eval_processes *processes = &e->interpreter->processes;
    e->token = system_unique_name(arena);
    e->cpu_before = processes->cpu;
    e->interpreter->marker = text_format(arena, "\xff%s", e->token);
    e->interpreter->output_limit = (size_t)smaller(e->request->limits.output_bytes, MAX_LINE_BYTES);
    processes->earlier.count = 0;
    vec_each (pid, &processes->stopped)
        vec_push(&processes->arena, &processes->earlier, *pid);
    e->began = clock_now();
    e->next_sample = e->began + SAMPLE_INTERVAL;
    interpreter_send(e->interpreter, text_format(arena, "%s %s\n", e->token, e->request->text));
    eval_processes_continue(processes);
}

void server_evaluate(struct eval_server *server, struct eval_input *request,
                     struct eval_reply *reply)
{
    struct interpreter *interpreter = &server->interpreter;
    struct evaluation e = {server, interpreter, request, reply, .kill_at = NEVER};
    reply->verdict = VERDICT_OK;
    reply->measured = true;
    begin(&e);
    while (interpreter->supervisor && !is_complete(&e) && !server_is_done(server)) {
        take_cancel(&e);
        if (!server_wait(server, smaller(deadline_of(&e), e.next_sample), true)) {
            explain_exit(&e);
            break;
        }
        read_messages(&e);
        if (interpreter->supervisor)
            check_output(&e);
        if (interpreter->supervisor && !is_complete(&e))
            check_limits(&e);
    }
    reply->wall = clock_now() - e.began;
    if (interpreter->supervisor && is_complete(&e) && server_pause(server))
        check_usage(&e);
    interpreter->marker = NULL;
    if (server->reset)
        set_verdict(&e, VERDICT_ERROR, server->reset);
    server->reset = NULL;
    reply->restarted |= !interpreter->supervisor;
    if (reply->final.error)
        set_verdict(&e, VERDICT_EXIT, NULL);
}
