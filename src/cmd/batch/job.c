/* Parses one line of input as a job; see job.h. */
#include "cmd/batch/job.h"

#include "base/json.h"
#include "policy/value.h"
#include "run/report.h"

#include <inttypes.h>
#include <string.h>

/* The fields that are neither keys nor options. job_queue.c reads `after` and `group`. */
static const char *const own_fields[] = {"id",    "command", "input", "after",
                                         "group", "files",   "keep",  "interactor"};

struct reader {
    struct arena *arena;
    struct job *job;
    struct error *error;
    const char *name; /* of the field being read */
};

static void explain_syntax(const struct line *line, struct error *error)
{
    bool array = line->length > 0 && line->text[0] == '[';
    if (array)
        error_add(error, false,
                  "this is a JSON array, but a batch reads JSON Lines; jq -c '.[]' converts one");
    else if (line->length > 0 && memchr(line->text, '\r', line->length))
        error_add(error, false, "it has a CR with no LF after it; end lines with LF or CRLF");
    error_add(error, false,
              "a job is one JSON object on one line of UTF-8, such as {\"command\": \"make\"}");
}

json_t *job_parse(const struct line *line, struct error *error)
{
    json_error_t problem;
    if (line->too_long) {
        error_add(error, false,
                  "it is longer than 16 MiB; put a large input in a file, and name it with stdin");
        error_add(error, false, "if it holds many jobs, give each a line that ends in LF or CRLF");
        return NULL;
    }
    struct job_outline outline =
        line->length > MAX_CONTAINERS ? job_outline(line) : (struct job_outline){0};
    if (outline.containers > MAX_CONTAINERS || outline.commas > MAX_VALUES) {
        error_add(error, false, "it has more than %d objects and lists, or more than %d values",
                  MAX_CONTAINERS, MAX_VALUES);
        explain_syntax(line, error);
        return NULL;
    }
    json_t *object =
        json_loadb(line->text, line->length,
                   JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &problem);
    if (json_is_object(object))
        return object;
    if (!object)
        error_add(error, false, "column %d: %s", problem.column, problem.text);
    explain_syntax(line, error);
    json_decref(object);
    return NULL;
}

json_t *job_field(json_t *object, const char *name)
{
    const char *spelled = NULL;
    json_t *value = NULL;
    json_object_foreach(object, spelled, value)
    {
        if (text_same_word(spelled, name))
            return json_is_null(value) ? NULL : value;
    }
    return NULL;
}

json_t *job_id(json_t *object)
{
    json_t *id = job_field(object, "id");
    return json_is_string(id) || json_is_number(id) ? id : NULL;
}

const char *job_key(struct arena *arena, const json_t *id)
{
    if (!json_is_string(id) && !json_is_number(id))
        return NULL;
    size_t length = json_dumpb(id, NULL, 0, JSON_ENCODE_ANY);
    char *key = arena_alloc(arena, length + 1, 1);
    json_dumpb(id, key, length, JSON_ENCODE_ANY);
    return key;
}

const char *job_id_text(struct arena *arena, const struct line *line, json_t *object)
{
    const json_t *id = job_id(object);
    if (json_is_string(id))
        return text_trim(arena, json_line(arena, id));
    struct job_outline outline = json_is_real(id) ? job_outline(line) : (struct job_outline){0};
    return outline.id ? text_trim(arena, text_slice(arena, outline.id, outline.id_length))
                      : job_key(arena, id);
}

/* A string, number or boolean as a flag would spell it. NULL after an error. */
static const char *word_of(const struct reader *r, const json_t *value)
{
    const char *text = json_string_value(value);
    if (json_is_integer(value))
        return text_format(r->arena, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_real(value))
        return text_format(r->arena, "%.15g", json_real_value(value));
    if (json_is_boolean(value))
        return json_is_true(value) ? "yes" : "no";
    if (text && strlen(text) == json_string_length(value))
        return text;
    error_add(r->error, false, "%s: %s", r->name,
              text ? "the value has a NUL in it" : "expected one string or number");
    return NULL;
}

static const char *value_of(const struct reader *r, const json_t *value)
{
    const char *text = word_of(r, value);
    if (text && !*text)
        error_add(r->error, false, "%s: the value is empty; is a variable unset?", r->name);
    return text && *text ? text : NULL;
}

/* A list's items; anything else counts as a list of one. */
static strings values_of(const struct reader *r, const json_t *value)
{
    strings texts = {0};
    bool list = json_is_array(value);
    for (size_t i = 0; i < (list ? json_array_size(value) : 1); i++) {
        const char *text = value_of(r, list ? json_array_get(value, i) : value);
        if (!text)
            break;
        vec_push(r->arena, &texts, text);
    }
    return texts;
}

static void read_command(const struct reader *r, const json_t *value)
{
    struct arguments *arguments = &r->job->arguments;
    if (json_is_string(value)) {
        arguments->values[OPTION_SHELL] = value_of(r, value);
        return;
    }
    if (json_array_size(value) == 0)
        error_add(r->error, false, "%s: expected a list of words, or a string for the shell",
                  r->name);
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *item = json_array_get(value, i);
        const char *word =
            json_is_boolean(item) ? json_is_true(item) ? "true" : "false" : word_of(r, item);
        if (!word)
            return;
        vec_push(r->arena, &arguments->words, word);
    }
}

static void set_key(const struct reader *r, enum key_id key, const char *text)
{
    vec_push(r->arena, &r->job->arguments.request.overrides, (struct override){key, text, r->name});
}

static void read_key(const struct reader *r, enum key_id key, json_t *value)
{
    const char *name = NULL;
    json_t *item = NULL;
    if (key == KEY_ENV && json_is_object(value)) {
        json_object_foreach(value, name, item)
        {
            const char *text = word_of(r, item);
            if (strchr(name, '='))
                error_add(r->error, false, "%s: the name \"%s\" has an = in it", r->name, name);
            else if (text)
                set_key(r, key, text_format(r->arena, "%s=%s", name, text));
        }
    } else if (json_is_array(value) && !key_get(key)->list) {
        error_add(r->error, false, "%s: expected one value, not a list", r->name);
    } else if (json_is_array(value) && json_array_size(value) == 0) {
        set_key(r, key, NULL);
    } else {
        strings texts = values_of(r, value);
        vec_each (text, &texts)
            set_key(r, key, *text);
    }
}

static void read_kept_fds(const struct reader *r, const json_t *value)
{
    struct arguments *arguments = &r->job->arguments;
    strings texts = values_of(r, value);
    memset(&arguments->kept_fds, 0, sizeof arguments->kept_fds);
    vec_each (text, &texts)
        arguments_keep_fd(r->arena, arguments, r->name, *text, r->error);
}

static bool is_field(enum option_id id)
{
    return id != OPTION_SHELL && id != OPTION_DRY_RUN && id != OPTION_FORMAT && id != OPTION_HELP &&
           id != OPTION_ANNOTATE && id != OPTION_GITHUB_OUTPUT;
}

static void read_option(const struct reader *r, enum option_id id, const json_t *value)
{
    struct arguments *arguments = &r->job->arguments;
    if (!is_field(id))
        error_add(r->error, false, "%s is for the command line, not for a job", r->name);
    else if (id == OPTION_POLICY)
        arguments->request.policies = values_of(r, value);
    else if (id == OPTION_STEP && !json_is_boolean(value))
        arguments->request.step = value_of(r, value);
    else if (id == OPTION_KEEP_FD)
        read_kept_fds(r, value);
    else if (arguments_option(id)->placeholder && !json_is_boolean(value))
        arguments->values[id] = value_of(r, value);
    else if (!arguments_option(id)->placeholder && json_is_boolean(value))
        arguments->values[id] = json_is_true(value) ? "" : NULL;
    else
        error_add(r->error, false, "%s: expected %s", r->name,
                  json_is_boolean(value) ? "a string" : "true or false");
    r->job->drops_output |= id == OPTION_CAPTURE && json_is_false(value);
}

static void refuse_unknown(const struct reader *r)
{
    strings names = key_names(r->arena, KEY_COUNT);
    for (size_t i = 0; i < COUNT(own_fields); i++)
        vec_push(r->arena, &names, own_fields[i]);
    vec_push(r->arena, &names, "cancel");
    vec_push(r->arena, &names, "cancel_group");
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (is_field(id))
            vec_push(r->arena, &names, arguments_option(id)->name);
    error_add(
        r->error, false, "unknown field \"%s\"%s", r->name,
        value_suggestion(r->arena, text_same_word(r->name, "cmd") ? "command" : r->name, &names));
}

static void read_field(const struct reader *r, json_t *value)
{
    enum option_id option = 0;
    while (option < OPTION_COUNT && !text_same_word(arguments_option(option)->name, r->name))
        option++;
    enum key_id key = key_find(r->name);
    bool id = text_same_word(r->name, "id");
    bool input = text_same_word(r->name, "input");
    bool command = text_same_word(r->name, "command");
    bool own = false;
    for (size_t i = 0; i < COUNT(own_fields); i++)
        own |= text_same_word(r->name, own_fields[i]);
    if (!own && option == OPTION_COUNT && key >= KEY_COUNT)
        refuse_unknown(r);
    else if (json_is_null(value) || (own && !id && !input && !command))
        return;
    else if (command)
        read_command(r, value);
    else if (option < OPTION_COUNT)
        read_option(r, option, value);
    else if (key < KEY_COUNT)
        read_key(r, key, value);
    else if (!json_is_string(value) && !(id && json_is_number(value)))
        error_add(r->error, false, "%s: expected a string%s", r->name, id ? " or a number" : "");
    else if (input)
        r->job->input = value;
}

static void read_fields(struct reader *r, json_t *object)
{
    strings seen = {0};
    json_t *value = NULL;
    json_object_foreach(object, r->name, value)
    {
        vec_each (earlier, &seen)
            if (text_same_word(*earlier, r->name))
                error_add(r->error, false, "%s and %s are one field; keep one", *earlier, r->name);
        if (r->error->count > 0)
            return;
        read_field(r, value);
        vec_push(r->arena, &seen, r->name);
    }
}

bool job_read(struct arena *arena, const struct arguments *shared, json_t *object, struct job *job,
              struct error *error)
{
    const char **values = job->arguments.values;
    *job = (struct job){.arguments = {.kept_fds = shared->kept_fds}};
    memcpy(values, shared->values, sizeof shared->values);
    values[OPTION_STDIN] = values[OPTION_REPORT] = values[OPTION_REPORT_FD] = NULL;
    read_fields(&(struct reader){.arena = arena, .job = job, .error = error}, object);
    if (error->count > 0)
        return false;
    job->files = job_field(object, "files");
    job->keep = job_field(object, "keep");
    job->interactor = job_field(object, "interactor");
    if (job->interactor && (job->input || values[OPTION_STDIN] || values[OPTION_STDOUT]))
        return fail(error, "interactor takes the job's standard input and output; leave out input, "
                           "stdin and stdout");
    if (job->input && values[OPTION_STDIN])
        return fail(error, "input and stdin each give standard input; keep one");
    if (!job->input && !values[OPTION_STDIN])
        values[OPTION_STDIN] = shared->values[OPTION_STDIN];
    return values[OPTION_SHELL] || job->arguments.words.count > 0 ||
           fail(error, "no command; add one, as in {\"command\": [\"./solution\"]}");
}

bool job_read_interactor(struct arena *arena, const struct arguments *shared, const struct job *job,
                         struct job *interactor, struct error *error)
{
    static const char *const misplaced[] = {"input", "stdin",  "stdout",    "after",
                                            "group", "report", "report_fd", "interactor"};
    if (!json_is_object(job->interactor))
        return fail(error, "expected a job, such as {\"command\": [\"./interactor\"]}");
    for (size_t i = 0; i < COUNT(misplaced); i++)
        if (job_field(job->interactor, misplaced[i]))
            return fail(error, "an interactor cannot have the field %s", misplaced[i]);
    return job_read(arena, shared, job->interactor, interactor, error);
}

json_t *job_report(struct arena *arena, uint64_t line, struct outcome *outcome)
{
    if (outcome->verdict != VERDICT_ERROR)
        return report_json(arena, outcome);
    struct error placed = {0};
    fail_with(&placed, text_format(arena, "line %" PRIu64, line), &outcome->error);
    outcome->error = placed;
    json_t *report = json_pack("{s:I}", "line", (json_int_t)line);
    json_auto_t *rest = report_json(arena, outcome);
    json_object_update(report, rest);
    return report;
}

const char *job_report_line(struct arena *arena, const char *id, const json_t *report)
{
    const char *rest = json_line(arena, report);
    struct buffer line = {0};
    if (!id)
        return rest;
    buffer_format(arena, &line, "{\"id\": %s, ", id);
    buffer_add(arena, &line, rest + 1, strlen(rest + 1));
    return line.data;
}
