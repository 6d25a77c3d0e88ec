/* A tool call's arguments, and the parts of its result; see tools.h. */
#include "cmd/mcp/tools.h"

#include "base/json.h"

#include <string.h>

enum {
    MAX_REFUSALS = 20
};

const char *call_string(const struct tool_call *call, const char *name)
{
    return json_string_value(json_object_get(call->arguments, name));
}

double call_number(const struct tool_call *call, const char *name)
{
    return json_number_value(json_object_get(call->arguments, name));
}

static json_t *text_block(json_t *text)
{
    return json_pack("{s:s, s:o}", "type", "text", "text", text);
}

void call_add_text(struct tool_call *call, const char *heading, json_t *text)
{
    struct buffer block = {0};
    if (json_string_length(text) == 0)
        return;
    if (heading)
        buffer_format(&call->arena, &block, "%s:\n", heading);
    buffer_add(&call->arena, &block, json_string_value(text), json_string_length(text));
    json_array_append_new(call->content, text_block(json_bytes(block.data, block.length, NULL)));
}

void call_add_note(struct tool_call *call, const char *note)
{
    json_array_append_new(call->content, text_block(json_text(note)));
}

void call_add_image(struct tool_call *call, const char *mime_type, const char *base64)
{
    json_array_append_new(call->content, json_pack("{s:s, s:s, s:s}", "type", "image", "mimeType",
                                                   mime_type, "data", base64));
}

json_t *call_set_output(struct tool_call *call, const char *name, const struct output *output)
{
    json_t *text = output_text(output);
    bool was_cut = json_is_true(json_object_get(call->structured, "truncated"));
    json_object_set_new(call->structured, name, text);
    json_object_set_new(call->structured, "truncated",
                        json_boolean(was_cut || output->total > MAX_TEXT_BYTES));
    return text;
}

static void add_refusal(struct tool_call *call, const char *advice)
{
    json_auto_t *text = json_text(advice);
    if (call->structured && !json_object_get(call->structured, "refusals"))
        json_object_set_new(call->structured, "refusals", json_array());
    json_t *refusals = json_object_get(call->structured, "refusals");
    if (json_array_size(refusals) >= MAX_REFUSALS)
        return;
    json_array_append(refusals, text);
    call_add_text(call, NULL, text);
}

/* `allow` is the policy line that would allow the target, or NULL. */
static void add_refused_target(struct tool_call *call, const char *target, const char *allow)
{
    static const char line_start[] = "allow_host = ";
    struct arena *arena = &call->arena;
    if (allow && text_starts(allow, line_start))
        add_refusal(call,
                    text_format(arena,
                                "The sandbox refused access to %s. No tool can allow it. If you "
                                "need it, ask the user to run: sbx session allow %s %s",
                                target, call->session,
                                text_shell_word(arena, allow + strlen(line_start))));
    else
        add_refusal(call, text_format(arena,
                                      "The sandbox refused access to %s. If you need it, ask the "
                                      "user to restart this server with a policy that allows it.",
                                      target));
}

void call_explain_report(struct tool_call *call, const json_t *report)
{
    size_t index = 0;
    json_t *refusal = NULL;
    json_array_foreach(json_object_get(report, "blocked"), index, refusal)
        add_refused_target(call, json_string_value(json_object_get(refusal, "target")),
                           json_string_value(json_object_get(refusal, "allow")));
}

void call_explain_errors(struct tool_call *call, const char *text)
{
    const char *read_only = strstr(text, "Read-only file system");
    const char *line = read_only;
    while (line && line > text && line[-1] != '\n')
        line--;
    if (line && strstr(text_slice(&call->arena, line, strcspn(line, "\n")), ".git/"))
        add_refusal(call, "The sandbox shows .git read-only, so git can read the repository but "
                          "not change it. Use the checkpoint tool to record your work, and leave "
                          "commits to the user.");
    else if (read_only)
        add_refusal(call, "The sandbox shows that path read-only. Use the project or /tmp, or ask "
                          "the user to restart this server with --overlay DIRECTORY.");
    if (strstr(text, "Permission denied"))
        add_refusal(call, "The sandbox's policy may hide or protect that path. No tool can change "
                          "the policy. If you need the path, ask the user.");
}

void call_fail_with(struct tool_call *call, const struct output *messages)
{
    json_auto_t *text = output_text(messages);
    call->failed = true;
    call_add_text(call, NULL, text);
    if (messages->total == 0)
        error_add(&call->error, false, "it ended without an answer");
}

json_t *call_result(const struct tool_call *call)
{
    json_t *content = json_copy(call->content);
    if (call->error.count > 0)
        json_array_append_new(content, text_block(json_text(call->error.text)));
    return json_pack("{s:o, s:O*, s:b}", "content", content, "structuredContent", call->structured,
                     "isError", call->failed || call->error.count > 0);
}
