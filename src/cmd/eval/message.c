/* Parses the lines that the interpreter sends; see message.h. */
#include "cmd/eval/message.h"

#include <limits.h>
#include <string.h>

json_t *eval_parse_json(const char *text, size_t length, struct error *error)
{
    struct job_outline outline = length > EVAL_MAX_VALUES
                                     ? job_outline(&(struct line){.text = text, .length = length})
                                     : (struct job_outline){0};
    if (outline.containers + outline.commas > EVAL_MAX_VALUES) {
        error_add(error, false, "it has more than %d values", EVAL_MAX_VALUES);
        return NULL;
    }
    json_error_t problem;
    json_t *value = json_loadb(text, length,
                               JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES |
                                   JSON_DECODE_INT_AS_REAL,
                               &problem);
    if (!value)
        error_add(error, false, "it is not valid JSON: column %d: %s", problem.column,
                  problem.text);
    return value;
}

const char *eval_plain_string(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

/* Only printable ASCII is accepted, so the text can neither end a line nor control a terminal. */
static const char *embedded_json(const json_t *string, const char *start, struct error *error)
{
    const char *text = eval_plain_string(string);
    const char *end = text;
    while (end && *end >= ' ' && *end <= '~')
        end++;
    if (!text || *end || !text_starts(text, start)) {
        error_add(error, false, "a value has the wrong form");
        return NULL;
    }
    json_auto_t *value = eval_parse_json(text, (size_t)(end - text), error);
    return value ? text : NULL;
}

static bool read_call(struct eval_message *message, const json_t *functions, struct error *error)
{
    const json_t *name = json_object_get(message->object, "call");
    for (size_t i = 0; i < json_array_size(functions); i++)
        if (json_equal(name, json_array_get(functions, i)))
            message->call = json_string_value(name);
    if (!message->call)
        return fail(error, "it calls a function that was not offered");
    return (message->args = embedded_json(json_object_get(message->object, "args"), "[", error)) &&
           (message->kwargs =
                embedded_json(json_object_get(message->object, "kwargs"), "{", error));
}

static bool is_base64(const char *text)
{
    size_t digits =
        strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
    size_t padding = strspn(text + digits, "=");
    return !text[digits + padding] && padding <= 2 && (digits + padding) % 4 == 0;
}

static bool is_output(const json_t *output)
{
    const char *mime = eval_plain_string(json_object_get(output, "mime"));
    const char *base64 = eval_plain_string(json_object_get(output, "base64"));
    return json_object_size(output) == 2 && mime && base64 && is_base64(base64) &&
           (text_equal(mime, "image/png") || text_equal(mime, "text/html"));
}

/* Also turns the line number back into an integer. */
static bool read_exception(json_t *exception)
{
    const json_t *line = json_object_get(exception, "line");
    double number = json_real_value(line);
    if (json_object_size(exception) != 4 || !json_is_string(json_object_get(exception, "type")) ||
        !json_is_string(json_object_get(exception, "message")) ||
        !json_is_string(json_object_get(exception, "traceback")) ||
        !(json_is_null(line) || json_is_real(line)))
        return false;
    return json_object_set_new(exception, "line",
                               number >= 1 && number <= INT_MAX ? json_integer((int)number)
                                                                : json_null()) == 0;
}

static bool read_end(struct eval_message *message, struct error *error)
{
    const json_t *result = json_object_get(message->object, "result");
    message->result_repr = json_object_get(message->object, "result_repr");
    message->error = json_object_get(message->object, "error");
    message->outputs = json_object_get(message->object, "outputs");
    bool valid = json_is_array(message->outputs) &&
                 (!message->result_repr || json_is_string(message->result_repr)) &&
                 (!message->error || read_exception(message->error));
    for (size_t i = 0; valid && i < json_array_size(message->outputs); i++)
        valid = is_output(json_array_get(message->outputs, i));
    if (!valid)
        return fail(error, "a field has the wrong form");
    return !result || (message->result = embedded_json(result, "", error));
}

bool eval_message_parse(const struct line *line, const char *token, const json_t *functions,
                        struct eval_message *message, struct error *error)
{
    *message = (struct eval_message){0};
    if (line->too_long)
        return fail(error, "it is longer than 16 MiB");
    if (!(message->object = eval_parse_json(line->text, line->length, error)))
        return false;
    const char *sent = eval_plain_string(json_object_get(message->object, "token"));
    bool valid = sent && text_equal(sent, token)
                     ? json_object_get(message->object, "call")
                           ? read_call(message, functions, error)
                           : read_end(message, error)
                     : fail(error, "it does not belong to this request");
    if (!valid) {
        json_decref(message->object);
        *message = (struct eval_message){0};
    }
    return valid;
}
