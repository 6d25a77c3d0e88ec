/* Installs Node packages. From the caller's npm configuration, the installer receives only the
 * options that select registries and packages, and the credentials for those registries. */
#include "features/packages/installer.h"

#include "base/json.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define VARIABLE_PREFIX "npm_config_"
#define OPTIONS                                                                                    \
    " --no-audit --no-fund --no-update-notifier --loglevel=error --logs-max=0 "                    \
    "--globalconfig=/dev/null"

enum {
    MAX_OPTIONS = 1000
};

typedef VEC(struct variable) npm_options;

static void set_option(struct arena *arena, npm_options *all, const char *name, const char *value)
{
    vec_each (pair, all)
        if (text_same_word(pair->name, name)) {
            pair->value = value;
            return;
        }
    vec_push(arena, all, (struct variable){.name = name, .value = value});
}

static const char *get_option(const npm_options *all, const char *name)
{
    vec_each (pair, all)
        if (text_same_word(pair->name, name))
            return pair->value;
    return NULL;
}

/* Strips quotes or a comment, and expands each ${NAME}; see npmrc(5). */
static const char *parse_value(struct arena *arena, const char *raw)
{
    const char *text = text_trim(arena, raw);
    size_t length = strlen(text);
    bool quoted = length > 1 && strchr("\"'", *text) && text[length - 1] == *text;
    struct buffer result = {0};
    text = quoted ? text_slice(arena, text + 1, length - 2)
                  : text_trim(arena, text_slice(arena, text, strcspn(text, ";#")));
    for (const char *open, *close; (open = strstr(text, "${")) && (close = strchr(open, '}'));
         text = close + 1) {
        const char *value = getenv(text_slice(arena, open + 2, strcspn(open + 2, "?}")));
        buffer_format(arena, &result, "%.*s%s", (int)(open - text), text, value ? value : "");
    }
    buffer_format(arena, &result, "%s", text);
    return result.data;
}

static bool read_file(struct cache *cache, const char *path, npm_options *all)
{
    strings lines = {0};
    if (path && !installer_read_lines(cache, path, &lines))
        return false;
    vec_each (line, &lines) {
        size_t length = strcspn(*line, "=");
        if ((*line)[length])
            set_option(cache->arena, all,
                       parse_value(cache->arena, text_slice(cache->arena, *line, length)),
                       parse_value(cache->arena, *line + length + 1));
        if (all->count > MAX_OPTIONS)
            return cache_fail(cache, "%s sets more than %d options; remove some", path,
                              MAX_OPTIONS);
    }
    return true;
}

static bool read_configuration(struct cache *cache, const char *node, npm_options *all)
{
    struct arena *arena = cache->arena;
    const char *home = cache->policy->layers->home;
    npm_options variables = {0};
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        const char *name = *entry + strlen(VARIABLE_PREFIX);
        if (strncasecmp(*entry, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) == 0 && equals &&
            equals[1])
            set_option(arena, &variables, text_slice(arena, name, (size_t)(equals - name)),
                       equals + 1);
    }
    const char *global = get_option(&variables, "globalconfig");
    const char *user = get_option(&variables, "userconfig");
    /* A custom root controls the path of its node, so that path must not select a host file. */
    const char *prefix = policy_number(cache->policy, KEY_ROOT) < ROOT_PATH
                             ? path_parent(arena, path_parent(arena, node))
                             : "/usr";
    set_option(arena, all, "registry", "https://registry.npmjs.org/");
    if (!read_file(cache, global ? NULL : "/etc/npmrc", all) ||
        !read_file(cache, global ? global : path_join(arena, prefix, "etc/npmrc"), all) ||
        !read_file(cache, user || !home ? user : path_join(arena, home, ".npmrc"), all))
        return false;
    vec_each (pair, &variables)
        set_option(arena, all, pair->name, pair->value);
    return true;
}

static bool is_registry(const char *name)
{
    return text_same_word(name, "registry") || (name[0] == '@' && text_ends(name, ":registry"));
}

/* Returns the name under which an option is passed to npm, or NULL if it is not passed. */
static const char *forwarded_name(struct cache *cache, const struct installer *npm,
                                  const char *name)
{
    static const char *const forwarded[] = {"registry",        "cafile",           "strict-ssl",
                                            "ignore-scripts",  "legacy-peer-deps", "before",
                                            "min-release-age", "fetch-retries",    "fetch-timeout"};
    for (size_t i = 0; i < COUNT(forwarded); i++)
        if (text_same_word(name, forwarded[i]))
            return forwarded[i];
    vec_each (url, &npm->registries)
        if (text_starts(name, "//") &&
            text_equal(url_authority(cache->arena, name), url_authority(cache->arena, *url)))
            return name;
    return is_registry(name) ? name : NULL;
}

static bool configure(struct cache *cache, struct installer *npm, const char *node)
{
    struct arena *arena = cache->arena;
    npm_options all = {0};
    struct buffer npmrc = {0};
    if (!read_configuration(cache, node, &all))
        return false;
    vec_each (pair, &all)
        if (is_registry(pair->name))
            vec_push(arena, &npm->registries, pair->value);
    vec_each (pair, &all) {
        const char *name = forwarded_name(cache, npm, pair->name);
        if (!name)
            continue;
        const char *value =
            text_ends(name, "file") ? installer_allow_read(cache, npm, pair->value) : pair->value;
        json_auto_t *quoted = json_text(value);
        buffer_format(arena, &npmrc, "%s=%s", name, json_line(arena, quoted));
        if (name[0] != '/' && !text_starts(name, "fetch-"))
            buffer_format(arena, &npm->key, "%s=%s\n", name, is_registry(name) ? "" : value);
    }
    vec_push(arena, &npm->files, (struct input_file){".npmrc", npmrc});
    return true;
}

static bool has_local_package(const json_t *list)
{
    const char *name = NULL;
    const json_t *version = NULL;
    json_object_foreach((json_t *)list, name, version)
    {
        const char *text = json_is_string(version) ? json_string_value(version) : "";
        if (text_starts(text, "file:") || text_starts(text, "link:") || *text == '.' ||
            *text == '/')
            return true;
    }
    return false;
}

/* Validates package.json and removes its scripts, which need the project's files and do not affect
 * what is installed. */
static bool trim_package_file(struct cache *cache, struct manifest *manifest)
{
    json_error_t problem;
    json_auto_t *package =
        json_loads(manifest->wanted.length ? manifest->wanted.data : "{}", 0, &problem);
    if (!json_is_object(package))
        return cache_fail(
            cache, "package.json is not a JSON object%s",
            package ? "" : text_format(cache->arena, ": line %d: %s", problem.line, problem.text));
    if (json_object_get(package, "workspaces") ||
        has_local_package(json_object_get(package, "dependencies")) ||
        has_local_package(json_object_get(package, "devDependencies")))
        return cache_fail(cache,
                          "package.json has workspaces or local packages, and the installer sees "
                          "no local directory; name the packages instead");
    json_object_del(package, "scripts");
    manifest->wanted = (struct buffer){0};
    buffer_format(cache->arena, &manifest->wanted, "%s", json_line(cache->arena, package));
    return true;
}

bool npm_prepare(struct cache *cache, struct dependency *dependency)
{
    struct installer npm;
    if (!installer_init(cache, &npm) || !trim_package_file(cache, &npm.manifest))
        return false;
    /* Find node first, so that its directory is first on the PATH that npm searches for it. */
    const char *node = npm.program = installer_find(cache, &npm, "node");
    if (!node || !(npm.program = installer_find(cache, &npm, "npm")) ||
        !configure(cache, &npm, node))
        return false;
    vec_push(cache->arena, &npm.files, (struct input_file){"package.json", npm.manifest.wanted});
    if (npm.manifest.pinned.length > 0) {
        vec_push(cache->arena, &npm.files,
                 (struct input_file){"package-lock.json", npm.manifest.pinned});
        installer_add_command(cache, &npm, "ci" OPTIONS, &(strings){0});
    }
    if (npm.commands.count == 0 || npm.packages.count > 0)
        installer_add_command(cache, &npm, "install" OPTIONS, &npm.packages);
    return installer_prepare(cache, &npm, "node_modules", dependency);
}
