/* Parses each line of the input as one word of libsandbox's command line, and checks what the
 * policy is later built on. */
#include "base/path.h"
#include "cmd/compat/libsandbox_options.h"

#include "target.h"

static void check_place(struct arena *arena, const char *place)
{
    assert(place[0] == '/' && !strstr(text_format(arena, "%s/", place), "/../"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    strings words = command_line(&arena, "sandbox", data, size);

    struct libsandbox_options options;
    struct error error = {0};
    bool parsed =
        libsandbox_parse(&arena, (int)words.count, (char *const *)words.items, &options, &error);
    check_error(parsed, &error);
    if (!parsed || options.help)
        return 0;
    assert(options.command.count > 0 &&
           text_equal(words.items[words.count - options.command.count - 1], "--"));
    assert(options.memory_bytes > 0 && options.tmp_bytes > 0 && options.file_bytes > 0 &&
           options.millicpus > 0 && options.stop_grace >= 0 && options.uid < UINT32_MAX);
    check_place(&arena, options.workdir);
    check_place(&arena, options.cgroup ? options.cgroup : "/");
    vec_each (shown, &options.shown) {
        check_place(&arena, shown->place);
        assert(shown->place[1] && !path_within(shown->place, "/proc"));
    }
    vec_each (variable, &options.variables)
        assert(strchr(*variable + 1, '='));
    return 0;
}
