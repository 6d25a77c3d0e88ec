/* Reads one input as a file of a git repository, which a command may have written. */
#include "features/git/internal.h"
#include "features/overlay/baseline.h"
#include "group.h"
#include "plan/git_config.h"

/* Each value reads back the same once it is quoted. */
static void check_config(struct arena *arena, struct buffer input)
{
    struct git_reader reader = {.arena = arena, .home = scratch()};
    const char *path = put_file(arena, "config", input);
    git_variables variables = git_config_parse(&reader, path);
    git_config_load(&reader, path, 0, &(struct git_config){0});
    git_pointer(&reader, path, "gitdir: ");
    struct buffer text = {0};
    vec_each (variable, &variables) {
        buffer_format(arena, &text, "[a]b = \"");
        for (const char *at = variable->value; *at; at++)
            buffer_format(arena, &text, "%s%c", strchr("\n\"\\", *at) ? "\\" : "",
                          *at == '\n' ? 'n' : *at);
        buffer_format(arena, &text, "\"\n");
    }
    git_variables again =
        git_config_parse(&(struct git_reader){.arena = arena}, put_file(arena, "config", text));
    assert(again.count == variables.count);
    for (size_t i = 0; i < again.count; i++)
        check_same(again.items[i].value, variables.items[i].value);
}

/* The two readers of an index find the same entries beneath "a". */
static void check_index(struct arena *arena, struct buffer input, bool sha256)
{
    const struct git_plan git = {.top = "/top", .hash_size = sha256 ? 32 : 20};
    AUTO_CLOSE int fd = file_holding(input.data, input.length);
    strings paths = {0};
    git_entries some = {0};
    index_entries all = {0};
    strings_add(arena, &paths, "/top/a", "/top/a/b");
    bool accepted = git_index_read(arena, fd, &git, &paths, &some);
    if (!git_index_parse(arena, &input, sha256, &all) || !accepted)
        return;
    size_t count = 0;
    vec_each (entry, &all) {
        if (!path_within(entry->path, "a"))
            continue;
        assert(count < some.count);
        check_same(some.items[count++].path, path_join(arena, git.top, entry->path));
    }
    assert(count == some.count);
}

static void check_sha1_index(struct arena *arena, struct buffer input)
{
    check_index(arena, input, false);
}

static void check_sha256_index(struct arena *arena, struct buffer input)
{
    check_index(arena, input, true);
}

static void check_packed_refs(struct arena *arena, struct buffer input)
{
    AUTO_CLOSE int top = open_scratch();
    put_file(arena, ".git/packed-refs", input);
    baseline_files refs = git_packed_refs(arena, top, ".git", input.length % 2);
    vec_each (ref, &refs)
        assert(text_starts(ref->path, ".git/refs/") && baseline_find(&refs, ref->path));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct parser parsers[] = {{'c', check_config},
                                            {'i', check_sha1_index},
                                            {'I', check_sha256_index},
                                            {'r', check_packed_refs}};
    return choose_parser(parsers, COUNT(parsers), data, size);
}
