/* Renders an outcome; see report.h. */
#include "run/report.h"

#include "base/json.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

enum {
    REPORT_VERSION = 1
};

const char *report_verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        "error", "ok", "exit", "signal", "not_found", "not_executable", "cancelled", "denied"};
    return verdict < VERDICT_MEMORY
               ? names[verdict]
               : key_get(outcome_limit_key((enum limit_id)(verdict - VERDICT_MEMORY)))->name;
}

json_t *report_time(nanos time)
{
    time_t whole = time / SECOND;
    struct tm parts;
    char text[40] = "";
    size_t length =
        gmtime_r(&whole, &parts) ? strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts) : 0;
    snprintf(text + length, sizeof text - length, ".%03dZ", (int)(time % SECOND / MILLISECOND));
    return json_string(text);
}

static double seconds(nanos time)
{
    int64_t whole_microseconds = time / MICROSECOND;
    return (double)whole_microseconds / 1e6;
}

static void put(json_t *report, const char *name, json_t *value)
{
    json_object_set_new_nocheck(report, name, value);
}

static json_t *output_bytes(const struct outcome *outcome, int stream)
{
    const struct byte_count *count = &outcome->output_counts[stream];
    return outcome->measured && count->known ? json_integer(count->bytes) : json_null();
}

static void put_figures(json_t *report, const struct outcome *outcome)
{
    const struct exit_info *exit_info = &outcome->exit_info;
    bool known = outcome->measured;
    nanos began = known ? exit_info->started_at : clock_read(CLOCK_REALTIME);
    nanos user = exit_info->user / MICROSECOND * MICROSECOND;
    put(report, "started_at", report_time(began));
    put(report, "finished_at", report_time(began + (known ? exit_info->wall : 0)));
    put(report, "wall_seconds", known ? json_real(seconds(exit_info->wall)) : json_null());
    put(report, "cpu_seconds", known ? json_real(seconds(user + exit_info->system)) : json_null());
    put(report, "user_seconds", known ? json_real(seconds(user)) : json_null());
    put(report, "system_seconds", known ? json_real(seconds(exit_info->system)) : json_null());
    put(report, "peak_memory_bytes", known ? json_integer(exit_info->peak_bytes) : json_null());
    put(report, "stdout_bytes", output_bytes(outcome, STREAM_OUT));
    put(report, "stderr_bytes", output_bytes(outcome, STREAM_ERR));
    json_t *hit = json_array();
    /* A run can time out before its command starts, while it waits for a FIFO. */
    bool has_hits = known || outcome->verdict == VERDICT_TIMEOUT;
    for (enum limit_id limit = 0; has_hits && limit < LIMIT_COUNT; limit++)
        if (exit_info->hit[limit])
            json_array_append_new(hit, json_string(key_get(outcome_limit_key(limit))->name));
    put(report, "limits_hit", hit);
}

static bool is_reported(enum key_id item)
{
    if (item >= KEY_COUNT || item == KEY_NETWORK || item == KEY_SECCOMP)
        return true;
    enum value_type type = key_get(item)->type;
    return type >= TYPE_SIZE && type <= TYPE_CPU_LIST && item != KEY_GRACE && item != KEY_SWAP;
}

static void put_enforcement(json_t *report, const struct plan_summary *plan)
{
    json_t *enforced = json_object();
    json_t *waived = json_array();
    for (enum key_id item = 0; plan && item < ITEM_COUNT; item++) {
        if (plan->enforced[item].waived)
            json_array_append_new(waived, json_string(key_get(item)->name));
        if (plan->enforced[item].mechanism && is_reported(item))
            put(enforced, key_get(item)->name, json_string(plan->enforced[item].mechanism));
    }
    put(report, "backend", json_text(plan ? plan->backend->name : NULL));
    put(report, "enforced", enforced);
    put(report, "waived", waived);
}

static void put_output(struct arena *arena, json_t *report, const char *name,
                       const struct captured *captured)
{
    bool replaced = false;
    if (!captured->wanted)
        return;
    put(report, name, json_bytes(captured->bytes.data, captured->bytes.length, &replaced));
    put(report, text_format(arena, "%s_truncated", name), json_boolean(captured->truncated));
    if (replaced)
        put(report, text_format(arena, "%s_base64", name),
            json_string_nocheck(text_base64(arena, captured->bytes.data, captured->bytes.length)));
}

static json_t *list_refusals(const struct outcome *outcome)
{
    json_t *list = json_array();
    vec_each (refusal, &outcome->refusals)
        json_array_append_new(
            list, json_pack("{s:s, s:o, s:I, s:o, s:b, s:o}", "kind", refusal->kind, "target",
                            json_text(refusal->target), "count", (json_int_t)refusal->count,
                            "allow", json_text(refusal->allow), "survived", refusal->survived,
                            "program", json_text(refusal->program)));
    return list;
}

static json_t *describe_change(struct arena *arena, const struct file_change *change)
{
    mode_t mode = change->mode;
    size_t length = strlen(change->path);
    bool replaced = false;
    json_t *entry = json_object();
    put(entry, "path", json_bytes(change->path, length, &replaced));
    if (replaced)
        put(entry, "path_base64", json_string(text_base64(arena, change->path, length)));
    put(entry, "change", json_string(change->verb));
    put(entry, "type",
        json_string(S_ISREG(mode)   ? "file"
                    : S_ISDIR(mode) ? "directory"
                    : S_ISLNK(mode) ? "link"
                                    : "special"));
    put(entry, "size", change->exists && !S_ISDIR(mode) ? json_integer(change->size) : json_null());
    put(entry, "modified_at",
        change->exists ? report_time(larger(change->modified, 0)) : json_null());
    return entry;
}

static json_t *list_changes(struct arena *arena, const struct outcome *outcome)
{
    json_t *entries = json_array();
    vec_each (change, &outcome->changes)
        json_array_append_new(entries, describe_change(arena, change));
    return entries;
}

static json_t *list_artifacts(struct arena *arena, const struct outcome *outcome)
{
    json_t *list = json_array();
    vec_each (file, &outcome->artifacts)
        json_array_append_new(
            list, json_pack("{s:s, s:s, s:s}", "name", file->name, "mime", file->mime, "base64",
                            text_base64(arena, file->content.data, file->content.length)));
    return list;
}

json_t *report_json(struct arena *arena, const struct outcome *outcome)
{
    json_t *report = json_object();
    int status = outcome->exit_info.status;
    put(report, "version", json_integer(REPORT_VERSION));
    put(report, "verdict", json_string(report_verdict_name(outcome->verdict)));
    put(report, "exit_code",
        outcome->measured && WIFEXITED(status) ? json_integer(WEXITSTATUS(status)) : json_null());
    put(report, "signal",
        outcome->measured && WIFSIGNALED(status) ? json_integer(WTERMSIG(status)) : json_null());
    put(report, "message",
        json_text(outcome->verdict == VERDICT_ERROR ? outcome->error.text : outcome->message));
    put_figures(report, outcome);
    put_enforcement(report, outcome->summary);
    put(report, "warnings", json_texts(&outcome->warnings));
    put_output(arena, report, "stdout", &outcome->output[STREAM_OUT]);
    put_output(arena, report, "stderr", &outcome->output[STREAM_ERR]);
    if (outcome->lists_changes)
        put(report, "changes", outcome->changes_known ? list_changes(arena, outcome) : json_null());
    if (outcome->lists_artifacts)
        put(report, "artifacts", list_artifacts(arena, outcome));
    if (outcome->lists_refusals)
        put(report, "blocked", list_refusals(outcome));
    if (outcome->audit.known)
        put(report, "audit",
            json_pack("{s:I, s:I}", "records", (json_int_t)outcome->audit.records, "dropped",
                      (json_int_t)outcome->audit.dropped));
    return report;
}

const char *report_size(struct arena *arena, int64_t bytes)
{
    double size = (double)bytes / 1024;
    const char *unit = "KMGT";
    for (; size >= 1024 && unit[1]; unit++)
        size /= 1024;
    return text_format(arena, "%.1f%c", size, *unit);
}

const char *report_summary(struct arena *arena, const struct outcome *outcome)
{
    const struct exit_info *exit_info = &outcome->exit_info;
    const char *verdict = report_verdict_name(outcome->verdict);
    if (!outcome->measured)
        return verdict;
    if (outcome->verdict == VERDICT_EXIT || outcome->verdict == VERDICT_SIGNAL)
        verdict = text_format(arena, "%s %d", verdict,
                              WIFEXITED(exit_info->status) ? WEXITSTATUS(exit_info->status)
                                                           : WTERMSIG(exit_info->status));
    return text_format(arena, "%s: %.3fs wall, %.3fs CPU, %s peak memory", verdict,
                       seconds(exit_info->wall), seconds(exit_info->user + exit_info->system),
                       report_size(arena, exit_info->peak_bytes));
}
