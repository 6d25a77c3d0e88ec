/* Reads one input as a line from the interpreter of sbx eval, as a line from its caller, and as
 * Python code with imports. What is accepted from the interpreter can be copied into a line of JSON
 * and adds no member to it. */
#include "cmd/eval/message.h"
#include "cmd/eval/request.h"
#include "features/packages/imports.h"
#include "target.h"

static void check_embedded(struct arena *arena, const char *text)
{
    if (!text)
        return;
    const char *line = text_format(arena, "{\"a\": %s, \"b\": 1}", text);
    json_error_t problem;
    json_auto_t *object = json_loads(line, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &problem);
    assert(!strchr(line, '\n'));
    assert(object ? json_object_size(object) == 2
                  : json_error_code(&problem) == json_error_stack_overflow);
}

static void check_message(struct arena *arena, const struct line *line)
{
    json_auto_t *functions = json_pack("[s]", "f");
    struct eval_message message;
    struct error error = {0};
    check_error(eval_message_parse(line, "t", functions, &message, &error), &error);
    assert(!message.call || text_equal(message.call, "f"));
    check_embedded(arena, message.args);
    check_embedded(arena, message.kwargs);
    check_embedded(arena, message.result);
    json_decref(message.object);
}

static void check_input(struct arena *arena, const struct line *line)
{
    const struct eval_limits most = {SECOND, SECOND, SECOND, 1 << 30, 1 << 20, true};
    struct eval_input input;
    eval_input_parse(line, &most, &input);
    assert(input.kind != INPUT_UNREADABLE || input.error.count > 0);
    assert(input.limits.timeout <= most.timeout && input.limits.cpu_time <= most.cpu_time &&
           input.limits.memory_bytes <= most.memory_bytes);
    check_embedded(arena, input.id);
    eval_input_release(&input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    const uint8_t *newline = memchr(data, '\n', size);
    struct line line = {1, (const char *)data, newline ? (size_t)(newline - data) : size, false};
    check_message(&arena, &line);
    check_input(&arena, &line);
    strings modules = imports_scan(&arena, (const char *)data, size);
    vec_each (module, &modules)
        assert(**module && !strpbrk(*module, "./, \n"));
    return 0;
}
