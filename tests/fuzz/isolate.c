/* Parses each line of the input as one word of isolate's command line, and checks what the policy
 * is later built on. */
#include "base/path.h"
#include "cmd/compat/isolate_options.h"

#include "target.h"

static void check_rules(const struct isolate_options *options)
{
    strings places = {0};
    AUTO_ARENA struct arena arena = {0};
    vec_each (rule, &options->directories) {
        assert(rule->inside[0] == '/' && rule->inside[1] && !path_within(rule->inside, "/proc"));
        assert(!strstr(text_format(&arena, "%s/", rule->inside), "/../"));
        assert(rule->kind != DIRECTORY_BOUND || rule->outside[0] == '/' ||
               text_starts(rule->outside, "./"));
        assert(!strings_have(&places, rule->inside));
        vec_push(&arena, &places, rule->inside);
    }
    assert(strings_have(&places, "/box") && strings_have(&places, "/tmp"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    strings words = command_line(&arena, "isolate", data, size);

    struct isolate_options options;
    struct error error = {0};
    bool parsed =
        isolate_parse(&arena, (int)words.count, (char *const *)words.items, &options, &error);
    check_error(parsed, &error);
    if (!parsed)
        return 0;
    assert((options.action == ISOLATE_RUN) == (options.command.count > 0));
    assert(options.box >= 0 && options.time > 0 && options.wall_time > 0 &&
           options.extra_time >= 0);
    assert(options.address_bytes > 0 && options.memory_bytes > 0 && options.stack_bytes > 0 &&
           options.file_bytes > 0 && options.open_files > 0 && options.processes > 0);
    assert(options.workdir[0] == '/');
    for (size_t i = 0; i < COUNT(options.streams); i++)
        assert(!options.streams[i] || options.streams[i][0] == '/');
    check_rules(&options);
    return 0;
}
