/* Formats the reply to a request; see server.h. */
#include "cmd/eval/server.h"

#include "base/json.h"
#include "run/report.h"

static json_t *or_null(json_t *value)
{
    return value ? json_incref(value) : json_null();
}

static json_t *seconds(const struct eval_reply *reply, nanos time)
{
    nanos microseconds = time / MICROSECOND;
    return reply->measured ? json_real((double)microseconds / 1e6) : json_null();
}

/* The limit is for both streams together. Standard error, which explains failures, may always have
 * half of it. */
static void add_output(struct eval_server *server, struct eval_input *request, json_t *object)
{
    const struct interpreter_output *outputs = server->interpreter.outputs;
    int64_t limit = smaller(request->limits.output_bytes, MAX_LINE_BYTES);
    int64_t kept[OUTPUT_STREAMS];
    kept[STREAM_ERR] =
        smaller((int64_t)outputs[STREAM_ERR].bytes.length,
                larger(limit / 2, limit - (int64_t)outputs[STREAM_OUT].bytes.length));
    kept[STREAM_OUT] = smaller((int64_t)outputs[STREAM_OUT].bytes.length, limit - kept[STREAM_ERR]);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        const struct buffer *bytes = &outputs[i].bytes;
        json_object_set_new(object, i == STREAM_OUT ? "stdout" : "stderr",
                            json_bytes(bytes->data ? bytes->data : "", (size_t)kept[i], NULL));
        json_object_set_new(object, i == STREAM_OUT ? "stdout_truncated" : "stderr_truncated",
                            json_boolean((size_t)kept[i] < bytes->length));
    }
}

void server_reply(struct eval_server *server, struct eval_input *request, struct eval_reply *reply)
{
    struct arena *arena = &request->arena;
    const struct eval_message *final = &reply->final;
    bool ok = reply->verdict == VERDICT_OK;
    json_auto_t *rest = json_object();
    json_object_set_new(rest, "result_repr", or_null(ok ? final->result_repr : NULL));
    add_output(server, request, rest);
    json_object_set_new(rest, "outputs",
                        final->outputs ? json_incref(final->outputs) : json_array());
    json_object_set_new(rest, "error",
                        or_null(reply->verdict == VERDICT_EXIT ? final->error : NULL));
    json_object_set_new(rest, "message", json_text(reply->message));
    json_object_set_new(rest, "restarted", json_boolean(reply->restarted));
    json_object_set_new(rest, "exit_code", or_null(json_object_get(reply->report, "exit_code")));
    json_object_set_new(rest, "signal", or_null(json_object_get(reply->report, "signal")));
    json_object_set_new(rest, "wall_seconds", seconds(reply, reply->wall));
    json_object_set_new(rest, "cpu_seconds", seconds(reply, reply->cpu));
    json_object_set_new(rest, "peak_memory_bytes",
                        reply->peak_bytes ? json_integer(reply->peak_bytes) : json_null());
    /* The id and the result are already JSON, and the other members follow them. */
    server_print(server,
                 text_format(arena, "{%s\"verdict\": \"%s\", \"result\": %s, %s",
                             request->id ? text_format(arena, "\"id\": %s, ", request->id) : "",
                             report_verdict_name(reply->verdict),
                             ok && final->result ? final->result : "null",
                             json_line(arena, rest) + 1));
    interpreter_drop_output(&server->interpreter);
    json_decref(reply->final.object);
    json_decref(reply->report);
}
