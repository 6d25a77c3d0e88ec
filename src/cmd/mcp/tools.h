/* The tools of sbx mcp. Each call runs on a thread of its own, outside the sandbox, and acts only
 * through `sbx session` and `sbx eval`. A call's arguments are not trusted. */
#pragma once

#include "cmd/batch/job.h"
#include "cmd/mcp/child.h"

/* The `sbx eval` behind run_python. Only one call uses it at a time. */
struct python {
    pid_t pid; /* 0 until it has started */
    int channel;
    int notices; /* its standard error */
};

struct tool_call {
    struct arena arena;
    const char *session;
    struct python *python;
    json_t *arguments; /* they match the tool's input schema */
    int cancel;        /* readable once the call is cancelled */

    json_t *content;
    json_t *structured; /* or NULL */
    bool failed;        /* what the tool ran has failed */
    struct error error; /* the tool itself has failed */
};

enum member_type {
    MEMBER_WORD, /* a string that goes on a command line: not empty, and without NUL */
    MEMBER_STRING,
    MEMBER_INTEGER, /* as an argument, this and the next must be positive */
    MEMBER_NUMBER,
    MEMBER_BOOLEAN,
    MEMBER_ARRAY,
    MEMBER_OBJECT,
    MEMBER_ANY,
};

/* One property of an input or output schema. */
struct member {
    const char *name;
    enum member_type type;
    bool required; /* otherwise it may be absent or null */
    const char *description;
};

enum tool_order {
    ORDER_CONCURRENT,
    ORDER_SAME_TOOL, /* later calls of this tool wait for it */
    ORDER_ALL_TOOLS, /* all later calls wait for it */
};

struct tool {
    const char *name;
    const char *description;
    void (*run)(struct tool_call *call);
    const struct member *input; /* both lists end in a member with no name */
    const struct member *output;
    enum tool_order order;
    bool read_only;
};

const struct tool *tools_find(const char *name);

/* The tools with their schemas, as tools/list gives them. */
json_t *tools_describe(void);

/* `arguments` is an object, or NULL. */
bool tool_check_arguments(const struct tool *tool, json_t *arguments, struct error *error);

void tool_run_command(struct tool_call *call);
void tool_run_python(struct tool_call *call);
void tool_read_file(struct tool_call *call);
void tool_write_file(struct tool_call *call);
void tool_list_processes(struct tool_call *call);
void tool_kill_process(struct tool_call *call);
void tool_process_stats(struct tool_call *call);
void tool_diff(struct tool_call *call);
void tool_checkpoint(struct tool_call *call);
void tool_restore(struct tool_call *call);

void python_close(struct python *python);

/* A string argument, or NULL; a numeric one, or 0. */
const char *call_string(const struct tool_call *call, const char *name);
double call_number(const struct tool_call *call, const char *name);

/* Adds a block of text, after a heading unless that is NULL. An empty string adds nothing. */
void call_add_text(struct tool_call *call, const char *heading, json_t *text);
void call_add_note(struct tool_call *call, const char *note);
void call_add_image(struct tool_call *call, const char *mime_type, const char *base64);

/* Sets a member of the structured result to a cut output, and `truncated` if it was cut. */
json_t *call_set_output(struct tool_call *call, const char *name, const struct output *output);

/* These tell the model what was refused, and what to ask its user for. The first goes by a run's
 * report, and the second by the error messages in `text`. */
void call_explain_report(struct tool_call *call, const json_t *report);
void call_explain_errors(struct tool_call *call, const char *text);

/* Fails the call with a child's standard error. */
void call_fail_with(struct tool_call *call, const struct output *messages);

/* The call's CallToolResult. */
json_t *call_result(const struct tool_call *call);
