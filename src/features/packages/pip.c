/* Installs Python packages. From the caller's pip configuration, the installer receives only the
 * options that select registries and packages. */
#include "features/packages/installer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum use {
    USE_REGISTRY,
    USE_FILE,
    USE_CONSTRAINTS,
    USE_CACHE_KEY, /* affects what is installed */
    USE_PLAIN
};

static const struct option {
    const char *name; /* the variable's name without PIP_ */
    enum use use;
} options[] = {
    {"INDEX_URL", USE_REGISTRY},  {"EXTRA_INDEX_URL", USE_REGISTRY},
    {"FIND_LINKS", USE_REGISTRY}, {"CERT", USE_FILE},
    {"CLIENT_CERT", USE_FILE},    {"CONSTRAINT", USE_CONSTRAINTS},
    {"NO_INDEX", USE_CACHE_KEY},  {"ONLY_BINARY", USE_CACHE_KEY},
    {"NO_BINARY", USE_CACHE_KEY}, {"PREFER_BINARY", USE_CACHE_KEY},
    {"PRE", USE_CACHE_KEY},       {"REQUIRE_HASHES", USE_CACHE_KEY},
    {"TRUSTED_HOST", USE_PLAIN},  {"TIMEOUT", USE_PLAIN},
    {"RETRIES", USE_PLAIN},
};

/* In pip, [install] overrides [global] regardless of the file, and variables override both. */
enum rank {
    RANK_GLOBAL,
    RANK_INSTALL,
    RANKS
};

struct values {
    const char *of[RANKS][COUNT(options)];
};

static bool read_file(struct cache *cache, const char *path, struct values *values)
{
    struct arena *arena = cache->arena;
    enum rank rank = RANKS;
    const char **value = NULL;
    struct buffer joined = {0}; /* the text of *value, which may continue on indented lines */
    size_t key_indent = 0;
    strings lines;
    if (!installer_read_lines(cache, path, &lines))
        return false;
    vec_each (raw, &lines) {
        const char *line = text_trim(arena, *raw);
        size_t indent = strspn(*raw, " \t");
        size_t length = strcspn(line, "=:");
        if (!*line || strchr("#;", *line))
            continue;
        if (value && indent > key_indent) {
            buffer_format(arena, &joined, "%s%s", joined.length > 0 ? " " : "", line);
            *value = joined.data;
            continue;
        }
        value = NULL;
        key_indent = indent;
        if (*line == '[')
            rank = text_starts(line, "[global]")    ? RANK_GLOBAL
                   : text_starts(line, "[install]") ? RANK_INSTALL
                                                    : RANKS;
        const char *name = text_trim(arena, text_slice(arena, line, length));
        for (size_t i = 0; rank < RANKS && line[length] && i < COUNT(options); i++)
            if (text_same_word(name, options[i].name)) {
                joined = (struct buffer){0};
                buffer_format(arena, &joined, "%s", text_trim(arena, line + length + 1));
                *(value = &values->of[rank][i]) = joined.data;
            }
    }
    return true;
}

/* Lists the files in the order given under "Configuration" in pip's manual. */
static strings configuration_files(struct cache *cache, const char *python)
{
    struct arena *arena = cache->arena;
    const char *home = cache->policy->layers->home;
    const char *config_file = getenv("PIP_CONFIG_FILE");
    const char *config_home = getenv("XDG_CONFIG_HOME");
    const char *config_dirs = getenv("XDG_CONFIG_DIRS");
    strings files = {0};
    if (config_file && text_equal(config_file, "/dev/null"))
        return files;
    strings directories =
        text_split(arena, config_dirs && *config_dirs ? config_dirs : "/etc/xdg", ":");
    vec_each (directory, &directories)
        vec_push(arena, &files, path_join(arena, *directory, "pip/pip.conf"));
    vec_push(arena, &files, "/etc/pip.conf");
    if (home && !(config_file && entry_exists(config_file))) {
        if (!config_home || *config_home != '/')
            config_home = path_join(arena, home, ".config");
        strings_add(arena, &files, path_join(arena, home, ".pip/pip.conf"),
                    path_join(arena, config_home, "pip/pip.conf"));
    }
    if (policy_number(cache->policy, KEY_ROOT) < ROOT_PATH)
        vec_push(arena, &files,
                 path_join(arena, path_parent(arena, path_parent(arena, python)), "pip.conf"));
    if (config_file && *config_file)
        vec_push(arena, &files, config_file);
    return files;
}

/* find-links may also name a directory of wheels. */
static const char *add_registries(struct cache *cache, struct installer *pip, const char *value)
{
    strings urls = text_split(cache->arena, value, " \t\n");
    vec_each (url, &urls) {
        const char *path = *url + (text_starts(*url, "file://") ? strlen("file://") : 0);
        if (*path == '/' || *path == '~') {
            *url = text_format(cache->arena, "file://%s", installer_allow_read(cache, pip, path));
            buffer_format(cache->arena, &pip->key, "%s\n", *url);
            continue;
        }
        vec_push(cache->arena, &pip->registries, *url);
        if (text_equal(url_authority(cache->arena, *url), "pypi.org"))
            vec_push(cache->arena, &pip->registries, "https://files.pythonhosted.org");
    }
    return text_join(cache->arena, &urls, " ");
}

/* A file is copied, so that its content is part of the cache key. pip fetches a URL itself. */
static bool add_constraints(struct cache *cache, struct installer *pip, const char *value)
{
    struct arena *arena = cache->arena;
    strings names = text_split(arena, value, " \t\n");
    vec_each (name, &names) {
        const char *path = *name + (text_starts(*name, "file://") ? strlen("file://") : 0);
        struct setting file = {.key = KEY_PIP,
                               .origin = {.kind = FROM_VARIABLE, .name = "PIP_CONSTRAINT"},
                               .text = path_join(arena, cache->policy->layers->cwd, path)};
        struct manifest read = {0};
        if (strstr(path, "://"))
            buffer_format(arena, &pip->manifest.pinned, "-c %s\n",
                          add_registries(cache, pip, path));
        else if (manifest_read(arena, cache->policy, &file, &read, cache->error))
            buffer_format(arena, &pip->manifest.pinned, "%s%s", read.wanted.data, read.pinned.data);
        else
            return false;
    }
    return true;
}

static bool configure(struct cache *cache, struct installer *pip)
{
    struct values values = {.of = {{"https://pypi.org/simple"}}};
    strings files = configuration_files(cache, pip->program);
    vec_each (file, &files)
        if (!read_file(cache, *file, &values))
            return false;
    for (size_t i = 0; i < COUNT(options); i++) {
        const char *name = text_format(cache->arena, "PIP_%s", options[i].name);
        const char *value = getenv(name);
        for (size_t rank = RANKS; rank > 0 && !(value && *value); rank--)
            value = values.of[rank - 1][i];
        if (!value || !*value)
            continue;
        if (options[i].use == USE_CONSTRAINTS) {
            if (!add_constraints(cache, pip, value))
                return false;
            continue;
        }
        if (options[i].use == USE_REGISTRY)
            value = add_registries(cache, pip, value);
        else if (options[i].use == USE_FILE)
            value = installer_allow_read(cache, pip, value);
        else if (options[i].use == USE_CACHE_KEY)
            buffer_format(cache->arena, &pip->key, "%s=%s\n", name, value);
        helper_run_setenv(cache, &pip->helper, name, value);
    }
    helper_run_setenv(cache, &pip->helper, "PIP_CONFIG_FILE", "/dev/null");
    helper_run_setenv(cache, &pip->helper, "PIP_ROOT_USER_ACTION", "ignore");
    return true;
}

/* pyenv's shim selects a version from files that the installer cannot see or that may change, so
 * read them here and set PYENV_VERSION. */
static bool pin_pyenv_version(struct cache *cache, struct installer *pip)
{
    struct arena *arena = cache->arena;
    const char *shims = path_parent(arena, pip->program);
    const char *version = getenv("PYENV_VERSION");
    const char *const files[] = {
        path_join(arena, cache->policy->layers->project, ".python-version"),
        path_join(arena, path_parent(arena, shims), "version")};
    if (pip->helper.use_run_root || !text_equal(path_name(shims), "shims"))
        return true;
    for (size_t i = 0; i < COUNT(files) && !version; i++) {
        struct resolved found = path_resolve(arena, "/", files[i]);
        struct buffer text = {0};
        if (found.missing || found.links.count > 0 || !S_ISREG(found.status.st_mode))
            continue;
        if (!manifest_load(arena, cache->policy->layers, cache->setting, found, &text,
                           cache->error))
            return false;
        strings lines = text_split(arena, text.data, "\r\n");
        if (lines.count > 0 && isalnum((unsigned char)*lines.items[0]) &&
            !strchr(lines.items[0], '/'))
            version = text_trim(arena, lines.items[0]);
    }
    if (version) {
        helper_run_setenv(cache, &pip->helper, "PYENV_VERSION", version);
        buffer_format(arena, &pip->key, "%s\n", version);
    }
    return true;
}

static bool add_file(struct cache *cache, struct installer *pip, const char *name,
                     struct buffer *content)
{
    const char *text =
        manifest_expand(cache->arena, cache->policy, cache->setting, content->data, cache->error);
    if (!text)
        return false;
    *content = (struct buffer){0};
    buffer_add(cache->arena, content, text, strlen(text));
    vec_push(cache->arena, &pip->files, (struct input_file){name, *content});
    return true;
}

bool pip_prepare(struct cache *cache, struct dependency *dependency)
{
    const strings *argv = &cache->options->argv;
    struct installer pip;
    if (!installer_init(cache, &pip) || (policy_lists(cache->policy, KEY_PIP, "auto") &&
                                         !script_dependencies(cache, &pip.packages)))
        return false;
    if (policy_lists(cache->policy, KEY_PIP, "imports") && !script_imports(cache, &pip))
        return false;
    if (pip.packages.count == 0 && pip.manifest.wanted.length == 0)
        return true;
    pip.program = installer_find(
        cache, &pip, argv->count && script_is_python(argv->items[0]) ? argv->items[0] : "python3");
    /* Given "-m pip" as two words, pyenv rewrites its shims, which fails in the sandbox. */
    installer_add_command(cache, &pip,
                          "-mpip install --quiet --no-input --no-cache-dir "
                          "--disable-pip-version-check --no-warn-script-location "
                          "--target packages -r requirements.txt -c constraints.txt",
                          &pip.packages);
    return pip.program && pin_pyenv_version(cache, &pip) && configure(cache, &pip) &&
           add_file(cache, &pip, "requirements.txt", &pip.manifest.wanted) &&
           add_file(cache, &pip, "constraints.txt", &pip.manifest.pinned) &&
           installer_prepare(cache, &pip, "packages", dependency);
}
