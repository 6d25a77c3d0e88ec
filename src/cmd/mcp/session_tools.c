/* The tools that each stand for one verb of `sbx session`; see tools.h. The model's words follow
 * "--" or "=", so that none can be an option. */
#include "cmd/mcp/tools.h"

#include <string.h>

enum {
    MAX_LABELS_SHOWN = 50,
    MAX_ARGUMENT_BYTES = 128 << 10 /* Linux's MAX_ARG_STRLEN, with 4 KiB pages */
};

static struct child session_verb(struct tool_call *call, const char *verb)
{
    struct child child = {0};
    strings_add(&call->arena, &child.argv, "session", verb, call->session);
    return child;
}

static void add_option(struct tool_call *call, struct child *child, const char *option)
{
    const char *value = call_string(call, option);
    if (value)
        strings_add(&call->arena, &child->argv,
                    text_format(&call->arena, "--%s=%s", option, value));
    else if (json_is_true(json_object_get(call->arguments, option)))
        strings_add(&call->arena, &child->argv, text_format(&call->arena, "--%s", option));
}

/* Oldest first. */
static bool list_checkpoints(struct tool_call *call, strings *labels)
{
    struct child child = session_verb(call, "checkpoints");
    strings_add(&call->arena, &child.argv, "--json");
    if (!child_run(&call->arena, &child, call->cancel, &call->error))
        return false;
    json_auto_t *answer = json_loads(child.out.kept.data, 0, NULL);
    json_t *checkpoints = json_object_get(answer, "checkpoints");
    for (size_t i = 0; i < json_array_size(checkpoints); i++) {
        const char *label = NULL;
        if (json_unpack(json_array_get(checkpoints, i), "{s:s}", "label", &label) == 0)
            vec_push(&call->arena, labels, text_copy(&call->arena, label));
    }
    return checkpoints != NULL;
}

/* No tool lists the checkpoints, so this error does. */
static void explain_missing_checkpoint(struct tool_call *call, const char *label,
                                       const strings *labels)
{
    struct arena *arena = &call->arena;
    strings latest = {0};
    for (size_t i = labels->count; i-- > 0 && latest.count < MAX_LABELS_SHOWN;)
        vec_push(arena, &latest, labels->items[i]);
    call->failed = true;
    call_add_note(call,
                  text_format(arena, "there is no checkpoint \"%s\"; the latest are: %s", label,
                              latest.count ? text_join(arena, &latest, ", ") : "(none)"));
}

/* The verbs' errors advise options and other verbs, which the model cannot use. */
static void explain_failure(struct tool_call *call, const struct child *child)
{
    const char *messages = child->err.kept.data;
    const char *label = call_string(call, call_string(call, "since") ? "since" : "label");
    strings labels = {0};
    if (strstr(messages, "has no overlay"))
        error_add(&call->error, false,
                  "the sandbox has no overlay, so it has no diff or checkpoints; if you need them, "
                  "ask the user to restart this server with --overlay DIRECTORY");
    else if (strstr(messages, "has no process"))
        error_add(&call->error, false, "there is no process %.0f; list_processes shows them",
                  call_number(call, "pid"));
    else if (label && strstr(messages, "already has a checkpoint"))
        error_add(&call->error, false, "the checkpoint \"%s\" exists; choose another label", label);
    else if (label && strstr(messages, "has no checkpoint") && list_checkpoints(call, &labels))
        explain_missing_checkpoint(call, label, &labels);
    else
        call_fail_with(call, &child->err);
}

/* `word` may be NULL. */
static bool run_verb(struct tool_call *call, struct child *child, const char *word)
{
    if (word)
        strings_add(&call->arena, &child->argv, "--", word);
    if (!child_run(&call->arena, child, call->cancel, &call->error))
        return false;
    if (child->status != 0)
        explain_failure(call, child);
    return child->status == 0;
}

static void add_notices(struct tool_call *call, const struct child *child)
{
    json_auto_t *notices = output_text(&child->err);
    call_add_text(call, NULL, notices);
}

/* The verb's JSON is the result. */
static void run_json_verb(struct tool_call *call, struct child *child, const char *word)
{
    strings_add(&call->arena, &child->argv, "--json");
    if (!run_verb(call, child, word))
        return;
    if (child->out.total <= MAX_IMAGE_BYTES)
        call->structured = json_loads(child->out.kept.data, 0, NULL);
    if (!call->structured)
        error_add(&call->error, false, "the answer is too large to return whole");
    json_auto_t *text = output_text(&child->out);
    call_add_text(call, NULL, text);
    add_notices(call, child);
}

void tool_run_command(struct tool_call *call)
{
    struct arena *arena = &call->arena;
    struct child child = session_verb(call, "exec");
    child.has_report = true;
    child.input = call_string(call, "stdin");
    child.input_length = json_string_length(json_object_get(call->arguments, "stdin"));
    if (strlen(call_string(call, "command")) >= MAX_ARGUMENT_BYTES) {
        error_add(&call->error, false,
                  "the command must be shorter than 128 KiB; pass long text as stdin, or use "
                  "write_file");
        return;
    }
    if (call_number(call, "timeout") > 0)
        strings_add(arena, &child.argv,
                    text_format(arena, "--timeout=%.6fs", call_number(call, "timeout")));
    strings_add(arena, &child.argv, text_format(arena, "--report-fd=%d", CHILD_REPORT_FD), "--",
                "/bin/sh", "-c", "--", call_string(call, "command"));
    if (!child_run(arena, &child, call->cancel, &call->error))
        return;
    json_auto_t *report = json_loads(child.report.kept.data, 0, NULL);
    if (!report) {
        call_fail_with(call, &child.err);
        return;
    }

    call->structured =
        json_pack("{s:O, s:O, s:O, s:[]}", "verdict", json_object_get(report, "verdict"),
                  "exit_code", json_object_get(report, "exit_code"), "message",
                  json_object_get(report, "message"), "refusals");
    json_object_set(call->structured, "wall_seconds", json_object_get(report, "wall_seconds"));
    call->failed = child.status != 0;
    call_add_text(call, NULL, call_set_output(call, "stdout", &child.out));
    json_t *errors = call_set_output(call, "stderr", &child.err);
    call_add_text(call, "stderr", errors);
    call_add_text(call, NULL, json_object_get(report, "message"));
    call_explain_report(call, report);
    call_explain_errors(call, child.err.kept.data);
    if (json_array_size(call->content) == 0)
        call_add_note(call, "exited with status 0, and printed nothing");
}

void tool_list_processes(struct tool_call *call)
{
    struct child child = session_verb(call, "ps");
    run_json_verb(call, &child, NULL);
    json_t *processes = json_object_get(call->structured, "processes");
    size_t fitting = 0;
    for (size_t size = 0; fitting < json_array_size(processes); fitting++) {
        size += json_dumpb(json_array_get(processes, fitting), NULL, 0, 0);
        if (size > MAX_TEXT_BYTES)
            break;
    }
    json_object_set_new(call->structured, "truncated",
                        json_boolean(fitting < json_array_size(processes)));
    while (fitting < json_array_size(processes))
        json_array_remove(processes, json_array_size(processes) - 1);
}

void tool_kill_process(struct tool_call *call)
{
    struct child child = session_verb(call, "kill");
    add_option(call, &child, "signal");
    run_json_verb(call, &child, text_format(&call->arena, "%.0f", call_number(call, "pid")));
}

void tool_process_stats(struct tool_call *call)
{
    struct child child = session_verb(call, "stats");
    run_json_verb(call, &child, NULL);
}

void tool_diff(struct tool_call *call)
{
    struct child child = session_verb(call, "diff");
    add_option(call, &child, "since");
    add_option(call, &child, "stat");
    add_option(call, &child, "exclude_ignored");
    if (!run_verb(call, &child, call_string(call, "path")))
        return;
    call->structured = json_object();
    call_add_text(call, NULL, call_set_output(call, "diff", &child.out));
    if (child.out.total == 0)
        call_add_note(call, "no changes");
    else if (!call_string(call, "since"))
        call_add_note(call, text_format(&call->arena,
                                        "The user can apply this with: sbx session apply %s",
                                        call->session));
    add_notices(call, &child);
}

void tool_checkpoint(struct tool_call *call)
{
    struct child child = session_verb(call, "checkpoint");
    run_json_verb(call, &child, call_string(call, "label"));
}

void tool_restore(struct tool_call *call)
{
    struct child child = session_verb(call, "restore");
    run_json_verb(call, &child, call_string(call, "label"));
}
