/* Reads one input as sbx's command line, as the variables that name an upstream proxy, or as a
 * policy file with a line that sbx learn adds to it. */
#include "cmd/arguments.h"
#include "cmd/learn/policy_edit.h"
#include "group.h"
#include "plan/upstream_proxy.h"

/* The words after the options are the last words of the command line. */
static void check_arguments(struct arena *arena, struct buffer input)
{
    strings words = command_line(arena, "sbx", input.data, input.length);
    struct arguments arguments = {0};
    struct error error = {0};
    bool accepted = arguments_parse(arena, (int)words.count, (char **)words.items, NULL, false,
                                    &arguments, &error);
    check_error(accepted, &error);
    if (!accepted)
        return;
    for (size_t i = 1; i <= arguments.words.count; i++)
        check_same(arguments.words.items[arguments.words.count - i], words.items[words.count - i]);
    check_error(arguments_for_run(arena, &arguments, &(struct run_options){0}, &error), &error);
}

/* A password adds one header line, and loopback is never reached through the proxy. */
static void check_upstream(struct arena *arena, struct buffer input)
{
    char *url = text_format(arena, "all_proxy=%s", take_part(arena, &input).data);
    char *const environment[] = {url, text_format(arena, "no_proxy=%s", input.data), NULL};
    struct network_plan plan = {0};
    struct error error = {0};
    struct endpoint same;
    bool accepted = upstream_read(arena, &plan, environment, &error);
    check_error(accepted, &error);
    if (!accepted || !plan.tunnel.variable)
        return;
    const char *header = plan.tunnel.authorization;
    assert(!*header || text_equal(header + strcspn(header, "\r\n"), "\r\n"));
    const char *text = endpoint_text(arena, &plan.tunnel.endpoint, 0);
    accepted = endpoint_parse(text, strlen(text), 0, &same);
    assert(accepted && text_equal(same.host, plan.tunnel.endpoint.host));
    assert(!upstream_for(&plan, &(struct endpoint){.host = "localhost", .port = 1}, true));
}

/* The parts are the value, the reason and the file. policy_edit checks the meaning of its result;
 * this checks that editing the result with no lines keeps every byte. */
static void check_edit(struct arena *arena, struct buffer input)
{
    static const enum key_id keys[] = {KEY_WRITE, KEY_ALLOW_HOST, KEY_NETWORK, KEY_ENV_KEEP};
    const char *value = take_part(arena, &input).data;
    const char *reason = take_part(arena, &input).data;
    size_t choice = strlen(reason);
    policy_lines lines = {0};
    struct buffer edited;
    struct error error = {0};
    vec_push(arena, &lines, (struct policy_line){keys[choice / 2 % COUNT(keys)], value, reason});
    const char *step = choice % 2 ? "test" : NULL;
    bool accepted = policy_edit(arena, "sbx.ini", input, step, &lines, &edited, &error);
    check_error(accepted, &error);
    if (!accepted)
        return;
    struct buffer again;
    accepted = policy_edit(arena, "sbx.ini", edited, step, &(policy_lines){0}, &again, &error);
    assert(accepted && edited.length > input.length && same_bytes(again, edited));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct parser parsers[] = {
        {'a', check_arguments}, {'u', check_upstream}, {'e', check_edit}};
    return choose_parser(parsers, COUNT(parsers), data, size);
}
