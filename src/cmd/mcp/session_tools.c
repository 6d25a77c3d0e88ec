/* The tools that each stand for one verb of `sbx session`; see tools.h. The model's words follow
 * "--" or "=", so that none can be an option. */
#include "cmd/mcp/tools.h"

#include <string.h>

enum {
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

/* `word` may be NULL. */
static bool run_verb(struct tool_call *call, struct child *child, const char *word)
{
    if (word)
        strings_add(&call->arena, &child->argv, "--", word);
    if (!child_run(&call->arena, child, call->cancel, &call->error))
        return false;
    if (child->status != 0)
        call_fail_with(call, &child->err);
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
