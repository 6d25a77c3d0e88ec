/* Parses the lines that the caller sends; see request.h. */
#include "cmd/eval/request.h"

#include "base/json.h"
#include "cmd/eval/message.h"
#include "policy/units.h"
#include "policy/value.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_RECURSION_LIMIT = 1000000
};

/* Python also allows letters beyond ASCII. */
static bool is_identifier(const char *name)
{
    if (!name || !*name || isdigit((unsigned char)*name))
        return false;
    while (isalnum((unsigned char)*name) || *name == '_' || (unsigned char)*name >= 0x80)
        name++;
    return !*name;
}

static bool is_code(const json_t *value)
{
    return json_is_string(value);
}

static bool is_id(const json_t *value)
{
    return json_is_string(value) || json_is_number(value);
}

static bool is_switch(const json_t *value)
{
    return json_is_boolean(value);
}

static bool is_quantity(const json_t *value)
{
    return eval_plain_string(value) || json_is_number(value);
}

static bool is_recursion_limit(const json_t *value)
{
    double number = json_number_value(value);
    return number >= 1 && number <= (double)MAX_RECURSION_LIMIT && number == (double)(int)number;
}

static bool is_name_list(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!is_identifier(eval_plain_string(json_array_get(value, i))))
            return false;
    return json_is_array(value);
}

static bool is_input(const char *name, const json_t *value)
{
    (void)value;
    return is_identifier(name);
}

static bool is_variable(const char *name, const json_t *value)
{
    return *name && !strchr(name, '=') && eval_plain_string(value);
}

static bool is_file(const char *name, const json_t *value)
{
    const json_t *executable = json_object_get(value, "executable");
    bool has_content = json_is_string(json_object_get(value, "text")) ||
                       json_is_string(json_object_get(value, "base64"));
    bool leaves = text_equal(name, "..") || text_starts(name, "../") || text_ends(name, "/..") ||
                  strstr(name, "/../");
    return *name && *name != '/' && !leaves &&
           (json_is_string(value) ||
            (has_content && json_object_size(value) == (json_is_boolean(executable) ? 2U : 1U)));
}

static const struct field {
    const char *name;
    const char *expected;
    bool (*is_valid)(const json_t *value);
    bool (*is_valid_member)(const char *name, const json_t *value); /* for an object, instead */
} request_fields[] = {
    {"code", "a string", is_code, NULL},
    {"id", "a string or a number", is_id, NULL},
    {"inputs", "an object from Python names to values", NULL, is_input},
    {"functions", "a list of Python names", is_name_list, NULL},
    {"timeout", "seconds, or a time such as \"500ms\"", is_quantity, NULL},
    {"cpu_time", "seconds, or a time such as \"500ms\"", is_quantity, NULL},
    {"memory", "a size such as \"64M\"", is_quantity, NULL},
    {"recursion_limit", "a whole number from 1 to 1000000", is_recursion_limit, NULL},
    {"files", "an object from relative names without \"..\" to text or {\"base64\": ...}", NULL,
     is_file},
    {"env", "an object from names to strings", NULL, is_variable},
    {"type_check", "true or false", is_switch, NULL},
};

static bool check_field(struct eval_input *input, const char *name, json_t *value)
{
    strings names = {0};
    const struct field *field = NULL;
    for (size_t i = 0; i < COUNT(request_fields); i++) {
        vec_push(&input->arena, &names, request_fields[i].name);
        if (text_equal(name, request_fields[i].name))
            field = &request_fields[i];
    }
    if (!field)
        return fail(&input->error, "unknown field \"%.100s\"%s", name,
                    value_suggestion(&input->arena, name, &names));
    if (json_is_null(value))
        return true;
    if (field->is_valid ? !field->is_valid(value) : !json_is_object(value))
        return fail(&input->error, "%s: expected %s", name, field->expected);
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(value, key, member)
    {
        if (!field->is_valid_member(key, member))
            return fail(&input->error, "%s: \"%.100s\": expected %s", name, key, field->expected);
    }
    return true;
}

static void lower_limit(struct eval_input *input, enum key_id id, int64_t *limit)
{
    const char *name = key_get(id)->name;
    const json_t *value = json_object_get(input->object, name);
    struct error cause = {0};
    int64_t number = 0;
    if (!value || json_is_null(value))
        return;
    const char *text = json_is_string(value)
                           ? json_string_value(value)
                           : text_format(&input->arena, "%.15g", json_number_value(value));
    if (!units_parse(key_get(id)->type, text, key_get(id)->least, &number, &cause))
        fail_with(&input->error, name, &cause);
    else if (number > *limit)
        error_add(&input->error, false,
                  "%s: %s is more than the policy's %s; a request can only lower a limit, so start "
                  "sbx eval with %s",
                  name, text, units_format(&input->arena, key_get(id)->type, *limit),
                  key_flag(&input->arena, id));
    else
        *limit = number;
}

static void read_request(struct eval_input *input, const struct line *line)
{
    const json_t *id = json_object_get(input->object, "id");
    if (is_id(id))
        input->id = job_id_text(&input->arena, line, input->object);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(input->object, name, value)
    {
        if (!check_field(input, name, value))
            return;
    }
    if (!json_is_string(json_object_get(input->object, "code")))
        error_add(&input->error, false, "a request needs code, as in {\"code\": \"1 + 1\"}");
    lower_limit(input, KEY_TIMEOUT, &input->limits.timeout);
    lower_limit(input, KEY_CPU_TIME, &input->limits.cpu_time);
    lower_limit(input, KEY_MEMORY, &input->limits.memory_bytes);
}

static bool is_answer(const json_t *object)
{
    const json_t *error = json_object_get(object, "error");
    const json_t *type = json_object_get(error, "type");
    if (!error || json_is_null(error))
        return json_object_get(object, "return");
    return json_is_string(error) || (json_is_string(json_object_get(error, "message")) &&
                                     (!type || eval_plain_string(type)));
}

void eval_input_parse(const struct line *line, const struct eval_limits *most,
                      struct eval_input *input)
{
    *input = (struct eval_input){.line = line->number, .limits = *most};
    if (line->too_long) {
        error_add(&input->error, false,
                  "it is longer than 16 MiB; put large data in a file, and allow it with --read");
        return;
    }
    if (!(input->object = eval_parse_json(line->text, line->length, &input->error)))
        return;
    if (!json_is_object(input->object)) {
        error_add(&input->error, false, "expected an object, as in {\"code\": \"1 + 1\"}");
        return;
    }
    input->text = text_slice(&input->arena, line->text, line->length);
    bool has_code = json_object_get(input->object, "code");
    const json_t *cancel = json_object_get(input->object, "cancel");
    if (!has_code && (json_is_true(cancel) || is_id(cancel))) {
        input->kind = INPUT_CANCEL;
    } else if (!has_code && (json_object_get(input->object, "return") ||
                             json_object_get(input->object, "error"))) {
        input->kind = INPUT_ANSWER;
        if (!is_answer(input->object))
            error_add(&input->error, false,
                      "error: expected a string, or {\"type\": ..., \"message\": ...}");
    } else {
        input->kind = INPUT_REQUEST;
        read_request(input, line);
    }
}

bool eval_input_cancels(const struct eval_input *cancel, const struct eval_input *request)
{
    const json_t *target = json_object_get(cancel->object, "cancel");
    return json_is_true(target) || json_equal(target, json_object_get(request->object, "id"));
}

void eval_input_release(struct eval_input *input)
{
    json_decref(input->object);
    input->object = NULL;
    arena_release(&input->arena);
}
