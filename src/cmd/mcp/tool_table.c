/* The table of tools, from which both their schemas and the check of their arguments come. */
#include "cmd/mcp/tools.h"

#include <string.h>

#define MEMBERS(...) ((const struct member[]){__VA_ARGS__, {0}})
#define NO_MEMBERS ((const struct member[]){{0}})
#define LARGEST_NUMBER 1e9

#define TIMEOUT                                                                                    \
    {                                                                                              \
        "timeout", MEMBER_NUMBER, false, "Seconds after which to interrupt it."                    \
    }
#define PATH                                                                                       \
    {                                                                                              \
        "path", MEMBER_WORD, true, "Absolute, or relative to the working directory."               \
    }
#define ENCODING                                                                                   \
    {                                                                                              \
        "encoding", MEMBER_WORD, false, "\"utf-8\" (the default) or \"base64\"."                   \
    }
#define LABEL                                                                                      \
    {                                                                                              \
        "label", MEMBER_WORD, true, "Letters, digits, dots, dashes and underscores."               \
    }
#define TRUNCATED                                                                                  \
    {                                                                                              \
        "truncated", MEMBER_BOOLEAN, true, "Whether any text was cut in the middle."               \
    }
#define RUN_RESULT                                                                                 \
    {"verdict", MEMBER_STRING, true, "ok, exit, signal, error, or a limit such as timeout."},      \
        {"message", MEMBER_STRING, false, "The cause of any verdict but ok."},                     \
        {"stdout", MEMBER_STRING, true, NULL}, {"stderr", MEMBER_STRING, true, NULL}, TRUNCATED,   \
        {"wall_seconds", MEMBER_NUMBER, false, NULL},                                              \
    {                                                                                              \
        "refusals", MEMBER_ARRAY, false, "What was refused, and what to ask the user for."         \
    }
#define CHECKPOINT_RESULT                                                                          \
    MEMBERS({"label", MEMBER_STRING, true, NULL}, {"created_at", MEMBER_STRING, false, NULL},      \
            {"consistent", MEMBER_BOOLEAN, false, "False if a file changed while it was copied."})

static const struct tool tools[] = {
    {"run_command",
     "Run a /bin/sh command in the sandbox. Files and background processes last between calls; "
     "the current directory and variables do not. Start a server with `COMMAND >/tmp/log 2>&1 &`.",
     tool_run_command,
     MEMBERS({"command", MEMBER_WORD, true, "The shell command."},
             {"stdin", MEMBER_STRING, false, "Its standard input, which is otherwise empty."},
             TIMEOUT),
     MEMBERS(RUN_RESULT, {"exit_code", MEMBER_INTEGER, false, NULL}), ORDER_CONCURRENT, false},
    {"run_python",
     "Run Python code in the sandbox. Variables and imports last between calls. Returns the value "
     "of the last expression, the output, and matplotlib figures as images. Its threads and child "
     "processes are stopped between calls, so start a server with run_command. An edited module "
     "needs importlib.reload.",
     tool_run_python,
     MEMBERS({"code", MEMBER_STRING, true, "Python statements."},
             {"inputs", MEMBER_OBJECT, false, "Its members become global variables."}, TIMEOUT),
     MEMBERS(RUN_RESULT, {"result", MEMBER_ANY, false, "The value, as JSON."},
             {"result_repr", MEMBER_STRING, false, "The value as text, if it is not in result."},
             {"error", MEMBER_OBJECT, false, "An exception's type, line and traceback."},
             {"restarted", MEMBER_BOOLEAN, false, "Whether the earlier variables are gone."}),
     ORDER_SAME_TOOL, false},
    {"read_file",
     "Read a file as the sandbox sees it. A PNG, JPEG, GIF or WebP file comes back as an image.",
     tool_read_file,
     MEMBERS(PATH, {"start_line", MEMBER_INTEGER, false, "The first line to read, from 1."},
             {"line_count", MEMBER_INTEGER, false, "How many lines to read."}, ENCODING),
     MEMBERS({"content", MEMBER_STRING, false, "Absent for an image."},
             {"bytes", MEMBER_INTEGER, true, "The size of what was read."}, TRUNCATED),
     ORDER_CONCURRENT, true},
    {"write_file", "Create or replace a file in the sandbox, and make its missing directories.",
     tool_write_file,
     MEMBERS(PATH, {"content", MEMBER_STRING, true, "The whole new content."}, ENCODING),
     MEMBERS({"bytes", MEMBER_INTEGER, true, "The size of the file."}), ORDER_ALL_TOOLS, false},
    {"list_processes", "List the sandbox's processes, with their CPU time and memory.",
     tool_list_processes, NO_MEMBERS, MEMBERS({"processes", MEMBER_ARRAY, true, NULL}, TRUNCATED),
     ORDER_CONCURRENT, true},
    {"kill_process", "End a process of the sandbox with its descendants, or send it a signal.",
     tool_kill_process,
     MEMBERS({"pid", MEMBER_INTEGER, true, "As list_processes shows it."},
             {"signal", MEMBER_WORD, false, "Only send this signal, such as \"INT\"."}),
     MEMBERS({"pid", MEMBER_INTEGER, true, NULL}), ORDER_CONCURRENT, false},
    {"process_stats", "Show the processes, CPU time, memory and disk space that the sandbox uses.",
     tool_process_stats, NO_MEMBERS,
     MEMBERS(
         {"name", MEMBER_STRING, true, "The session's name."},
         {"state", MEMBER_STRING, true, "running or stopped."},
         {"processes", MEMBER_INTEGER, false, NULL}, {"cpu_seconds", MEMBER_NUMBER, false, NULL},
         {"memory_bytes", MEMBER_INTEGER, false, NULL}, {"tmp_bytes", MEMBER_INTEGER, false, NULL},
         {"overlay_bytes", MEMBER_INTEGER, false, NULL}),
     ORDER_CONCURRENT, true},
    {"diff", "Show the changes that the user has yet to apply, as a unified diff.", tool_diff,
     MEMBERS({"path", MEMBER_WORD, false, "Only the changes at or under this path."},
             {"since", MEMBER_WORD, false, "Compare with this checkpoint instead."},
             {"stat", MEMBER_BOOLEAN, false, "Only count each file's changed lines."},
             {"exclude_ignored", MEMBER_BOOLEAN, false, "Leave out what git ignores."}),
     MEMBERS({"diff", MEMBER_STRING, true, NULL}, TRUNCATED), ORDER_CONCURRENT, true},
    {"checkpoint", "Record the project's files under a new label, for restore and diff.",
     tool_checkpoint, MEMBERS(LABEL), CHECKPOINT_RESULT, ORDER_ALL_TOOLS, false},
    {"restore",
     "Return the project's files to a checkpoint. Changes that no checkpoint holds are lost, and "
     "so are all processes, Python's variables and /tmp.",
     tool_restore, MEMBERS(LABEL), CHECKPOINT_RESULT, ORDER_ALL_TOOLS, false},
};

const struct tool *tools_find(const char *name)
{
    for (size_t i = 0; i < COUNT(tools); i++)
        if (text_equal(tools[i].name, name))
            return &tools[i];
    return NULL;
}

static const char *type_name(enum member_type type)
{
    static const char *const names[] = {
        [MEMBER_WORD] = "string",   [MEMBER_STRING] = "string",   [MEMBER_INTEGER] = "integer",
        [MEMBER_NUMBER] = "number", [MEMBER_BOOLEAN] = "boolean", [MEMBER_ARRAY] = "array",
        [MEMBER_OBJECT] = "object", [MEMBER_ANY] = NULL};
    return names[type];
}

static json_t *schema_of(const struct member *members, bool is_input)
{
    json_t *properties = json_object();
    json_t *required = json_array();
    for (const struct member *member = members; member->name; member++) {
        const char *name = type_name(member->type);
        json_t *type = !name                          ? NULL
                       : is_input || member->required ? json_string(name)
                                                      : json_pack("[s, s]", name, "null");
        json_object_set_new(
            properties, member->name,
            json_pack("{s:o*, s:s*}", "type", type, "description", member->description));
        if (member->required)
            json_array_append_new(required, json_string(member->name));
    }
    return json_pack("{s:s, s:o, s:o, s:b}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", !is_input);
}

json_t *tools_describe(void)
{
    json_t *list = json_array();
    for (const struct tool *tool = tools; tool < tools + COUNT(tools); tool++)
        json_array_append_new(list, json_pack("{s:s, s:s, s:o, s:o, s:{s:b}}", "name", tool->name,
                                              "description", tool->description, "inputSchema",
                                              schema_of(tool->input, true), "outputSchema",
                                              schema_of(tool->output, false), "annotations",
                                              "readOnlyHint", tool->read_only));
    return list;
}

/* What the value should have been, or NULL if it is right. */
static const char *mismatch(enum member_type type, const json_t *value)
{
    double number = json_number_value(value);
    bool in_range = number > 0 && number <= LARGEST_NUMBER;
    switch (type) {
    case MEMBER_WORD:
        return json_string_length(value) > 0 &&
                       strlen(json_string_value(value)) == json_string_length(value)
                   ? NULL
                   : "a string that is not empty and has no NUL";
    case MEMBER_STRING:
        return json_is_string(value) ? NULL : "a string";
    case MEMBER_INTEGER:
        return in_range && number == (int)number ? NULL : "a whole number from 1 to 1000000000";
    case MEMBER_NUMBER:
        return in_range ? NULL : "a number above 0, up to 1000000000";
    case MEMBER_BOOLEAN:
        return json_is_boolean(value) ? NULL : "true or false";
    case MEMBER_ARRAY:
        return json_is_array(value) ? NULL : "an array";
    case MEMBER_OBJECT:
        return json_is_object(value) ? NULL : "an object";
    case MEMBER_ANY:
        break;
    }
    return NULL;
}

bool tool_check_arguments(const struct tool *tool, json_t *arguments, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    strings names = {0};
    for (const struct member *member = tool->input; member->name; member++) {
        const json_t *value = json_object_get(arguments, member->name);
        bool absent = !value || json_is_null(value);
        vec_push(&arena, &names, member->name);
        if (absent && member->required)
            error_add(error, false, "%s needs the argument \"%s\"", tool->name, member->name);
        else if (!absent && mismatch(member->type, value))
            error_add(error, false, "\"%s\" must be %s", member->name,
                      mismatch(member->type, value));
    }
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(arguments, name, value)
    {
        if (!strings_have(&names, name))
            return fail(error, "%s has no argument \"%.100s\"; it takes %s", tool->name, name,
                        names.count ? text_join(&arena, &names, ", ") : "none");
    }
    return error->count == 0;
}
