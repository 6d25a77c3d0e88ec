/* Reads one input as a file that says which packages to install, and how, or as the manifests of an
 * image. The cache has no runner, so nothing is installed. */
#include "features/packages/installer.h"
#include "group.h"

/* Its only entry point extracts archives and exits. */
#include "features/packages/image_unpack.c" // NOLINT(bugprone-suspicious-include)

#include <ctype.h>

static struct cache cache_for(struct arena *arena, enum key_id key, const char *value)
{
    static const char *const programs[] = {"bin/python3", "bin/node", "bin/npm"};
    struct run_options *options = arena_alloc(arena, 1, sizeof *options);
    for (size_t i = 0; i < COUNT(programs); i++)
        put_file(arena, programs[i], bytes_of(""));
    strings_add(arena, &options->argv, "python3", path_join(arena, scratch(), "script.py"));
    const struct policy *policy = policy_with(
        arena, text_format(arena, "[environment]\nenv = PATH=%s/bin\n[dependencies]\n%s = %s\n",
                           scratch(), key_get(key)->name, value));
    return (struct cache){.arena = arena,
                          .policy = policy,
                          .options = options,
                          .setting = policy_get(policy, key),
                          .path = scratch(),
                          .error = arena_alloc(arena, 1, sizeof(struct error))};
}

/* The packages, one to a line, or NULL. */
static const char *read_script(struct cache *cache, struct buffer script, strings *packages)
{
    put_file(cache->arena, "script.py", script);
    bool accepted = script_dependencies(cache, packages);
    check_error(accepted, cache->error);
    return accepted ? text_join(cache->arena, packages, "\n") : NULL;
}

/* No package can be taken for an option of pip, and the list reads back as it is written. */
static void check_pep723(struct arena *arena, struct buffer input)
{
    struct cache cache = cache_for(arena, KEY_PIP, "auto");
    struct buffer script = {0};
    strings packages = {0};
    const char *listed = read_script(&cache, input, &packages);
    if (!listed)
        return;
    buffer_format(arena, &script, "# /// script\r\n# dependencies = [\r\n");
    vec_each (package, &packages) {
        assert(isalnum((unsigned char)**package) && !strpbrk(*package, "\r\n"));
        const char *quote = strchr(*package, '\\') ? "'" : "\"";
        buffer_format(arena, &script, "# %s", quote);
        for (const char *at = *package; *at; at++)
            buffer_format(arena, &script, "%s%c", *at == *quote ? "\\" : "", *at);
        buffer_format(arena, &script, "%s,\r\n", quote);
    }
    buffer_format(arena, &script, "# ]\r\n# ///\r\n");
    const char *again = read_script(&cache, script, &(strings){0});
    check_same(listed, again ? again : cache.error->text);
}

/* What pip is given includes no further file, and names no local directory. */
static void check_requirements(struct arena *arena, struct buffer input)
{
    const char *path = put_file(arena, "requirements.txt", take_part(arena, &input));
    put_file(arena, "more.txt", input);
    struct cache cache = cache_for(arena, KEY_PIP, path);
    struct manifest manifest = {0};
    bool set = setenv("VERSION", "1.2", 1) == 0 && setenv("TOKEN", "\1value", 1) == 0;
    assert(set);
    bool accepted = manifest_read(arena, cache.policy, cache.setting, &manifest, cache.error);
    check_error(accepted, cache.error);
    if (!accepted)
        return;
    const char *all = text_format(arena, "\n%s%s", manifest.wanted.data, manifest.pinned.data);
    static const char *const starts[] = {"\n-r", "\n-c", "\n-e", "\n.", "\n/", "\n#"};
    for (size_t i = 0; i < COUNT(starts); i++)
        assert(!strstr(all, starts[i]));
    assert(!strpbrk(all, "\r\v\f\x1c\x1d\x1e"));
    const char *expanded = manifest_expand(arena, cache.policy, cache.setting, all, cache.error);
    check_error(expanded != NULL, cache.error);
    assert(!expanded || !strchr(expanded, '\1') || strchr(all, '\1'));
}

/* It either finds the name of the cache entry, or says why not. */
static void check_prepared(struct cache cache,
                           bool (*prepare)(struct cache *cache, struct dependency *dependency))
{
    struct dependency dependency = {0};
    prepare(&cache, &dependency);
    check_error(dependency.tree != NULL, cache.error);
    assert(!dependency.tree || path_within(dependency.tree, scratch()));
}

static void check_pip_conf(struct arena *arena, struct buffer input)
{
    put_file(arena, ".config/pip/pip.conf", input);
    check_prepared(cache_for(arena, KEY_PIP, "rich"), pip_prepare);
}

static void check_npm_files(struct arena *arena, struct buffer input)
{
    const char *path = put_file(arena, "package.json", take_part(arena, &input));
    put_file(arena, ".npmrc", input);
    check_prepared(cache_for(arena, KEY_NPM, path), npm_prepare);
}

/* Every layer that the manifests name is a file of the archive, or missing. */
static void check_image(struct arena *arena, struct buffer input)
{
    static const char *const names[] = {"manifest.json", "index.json", "oci-layout", "blobs/x/a",
                                        "blobs/x/b"};
    struct error error = {0};
    struct image image = {.arena = arena, .error = &error};
    for (size_t i = 0; i < COUNT(names); i++)
        put_file(arena, path_join_relative(arena, EXTRACTED, names[i]), take_part(arena, &input));
    AUTO_CLOSE int before = open(".", O_PATH | O_CLOEXEC);
    bool moved = before >= 0 && chdir(scratch()) == 0;
    assert(moved);
    check_error(read_layout(&image) && write_configuration(&image), &error);
    vec_each (name, &image.layers) {
        const char *path = member_path(&image, *name);
        assert(!path || (text_starts(path, EXTRACTED "/") && !strstr(path, "/../")));
    }
    unlink(UNPACKED_ENVIRONMENT);
    unlink(UNPACKED_PLATFORM);
    moved = fchdir(before) == 0;
    assert(moved);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct parser parsers[] = {{'s', check_pep723},
                                            {'r', check_requirements},
                                            {'p', check_pip_conf},
                                            {'n', check_npm_files},
                                            {'i', check_image}};
    return choose_parser(parsers, COUNT(parsers), data, size);
}
