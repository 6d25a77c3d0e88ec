/* pip = imports; see imports.h. Only enough of Python's syntax is read to tell code from comments
 * and strings. */
#include "features/packages/imports.h"

#include "features/packages/installer.h"

#include <ctype.h>
#include <string.h>

struct scanner {
    struct arena *arena;
    const char *at;
    const char *end;
    strings modules;
};

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

static bool take(struct scanner *s, const char *text)
{
    size_t length = strlen(text);
    if ((size_t)(s->end - s->at) < length || memcmp(s->at, text, length) != 0)
        return false;
    s->at += length;
    return true;
}

static void skip_blanks(struct scanner *s)
{
    while (take(s, " ") || take(s, "\t") || take(s, "\f") || take(s, "\\\n") || take(s, "\\\r\n"))
        continue;
}

/* Returns the length of the name that it has passed, which may be 0. */
static size_t take_name(struct scanner *s)
{
    skip_blanks(s);
    const char *start = s->at;
    while (s->at < s->end && is_name_byte(*s->at))
        s->at++;
    return (size_t)(s->at - start);
}

static bool take_keyword(struct scanner *s, const char *keyword)
{
    const char *start = s->at;
    size_t length = take_name(s);
    if (length == strlen(keyword) && memcmp(s->at - length, keyword, length) == 0)
        return true;
    s->at = start;
    return false;
}

/* Passes a dotted name, and returns its first part or NULL. */
static const char *take_module(struct scanner *s)
{
    size_t length = take_name(s);
    const char *first = length ? text_slice(s->arena, s->at - length, length) : NULL;
    for (skip_blanks(s); first && take(s, "."); skip_blanks(s))
        take_name(s);
    return first;
}

static void read_import(struct scanner *s)
{
    for (const char *module; (module = take_module(s));) {
        vec_push(s->arena, &s->modules, module);
        if (take_keyword(s, "as"))
            take_module(s);
        if (!take(s, ","))
            return;
    }
}

/* `from` also appears after yield and raise, with no `import` on its line. */
static void read_from(struct scanner *s)
{
    bool relative = false;
    for (skip_blanks(s); take(s, "."); skip_blanks(s))
        relative = true;
    if (take_keyword(s, "import"))
        return;
    const char *module = take_module(s);
    if (take_keyword(s, "import") && module && !relative)
        vec_push(s->arena, &s->modules, module);
}

/* A backslash protects the next byte even in a raw string. */
static void skip_string(struct scanner *s)
{
    char quotes[] = {*s->at, *s->at, *s->at, '\0'};
    bool triple = take(s, quotes);
    s->at += !triple;
    while (s->at < s->end && !take(s, triple ? quotes : quotes + 2) && (triple || *s->at != '\n'))
        if (!take(s, "\\\r\n"))
            s->at += *s->at == '\\' && s->at + 1 < s->end ? 2 : 1;
}

strings imports_scan(struct arena *arena, const char *code, size_t length)
{
    struct scanner s = {arena, code + text_bom_length(code, length), code + length, {0}};
    while (s.at < s.end) {
        if (*s.at == '#') {
            while (s.at < s.end && *s.at != '\n' && *s.at != '\r')
                s.at++;
        } else if (*s.at == '"' || *s.at == '\'') {
            skip_string(&s);
        } else if (!is_name_byte(*s.at)) {
            s.at++;
        } else if (take_keyword(&s, "import")) {
            read_import(&s);
        } else if (take_keyword(&s, "from")) {
            read_from(&s);
        } else {
            take_name(&s);
        }
    }
    strings distinct = {0};
    strings_sort(&s.modules);
    vec_each (module, &s.modules)
        if (module == s.modules.items || !text_equal(*module, module[-1]))
            vec_push(arena, &distinct, *module);
    return distinct;
}

/* Whether one of the directories has the module's name followed by `suffix`. */
static bool is_in(struct arena *arena, const strings *directories, const char *module,
                  const char *suffix)
{
    vec_each (directory, directories)
        if (entry_exists(text_format(arena, "%s/%s%s", *directory, module, suffix)))
            return true;
    return false;
}

/* The names of the packages that the key lists, directly or in a file. */
static strings listed_packages(struct arena *arena, const struct installer *pip)
{
    strings names = text_split(arena, pip->manifest.wanted.data, "\n");
    vec_each (package, &pip->packages)
        vec_push(arena, &names, *package);
    vec_each (name, &names)
        *name = text_slice(arena, *name, strcspn(*name, " \t\r[<>=!~;@("));
    return names;
}

static bool is_listed(const strings *listed, const char *name)
{
    vec_each (package, listed)
        if (text_same_word(*package, name))
            return true;
    return false;
}

/* As in Python, a directory with no __init__.py gives way to an installed package. */
static bool add_packages(struct cache *cache, struct installer *pip, const strings *modules,
                         const char *directory)
{
    enum {
        MAX_NAMED_MODULES = 20
    };
    struct arena *arena = cache->arena;
    const char *project = cache->policy->layers->project;
    strings listed = listed_packages(arena, pip);
    strings directories = {0};
    strings unknown = {0};
    strings_add(arena, &directories, directory, project, path_join(arena, project, "src"));
    vec_each (module, modules) {
        const char *package = imports_package_of(*module);
        if (unknown.count == MAX_NAMED_MODULES || imports_is_standard(*module) ||
            is_listed(&listed, *module) || is_in(arena, &directories, *module, ".py") ||
            is_in(arena, &directories, *module, package ? "/__init__.py" : "/"))
            continue;
        if (!package) {
            vec_push(arena, &unknown, *module);
        } else if (!is_listed(&listed, package)) {
            vec_push(arena, &listed, package);
            vec_push(arena, &pip->packages, package);
        }
    }
    return unknown.count == 0 ||
           cache_fail(cache,
                      "no package is known for the module %s, which is in neither the standard "
                      "library nor the project; sbx does not guess, so add its package with --pip "
                      "if that has the same name, or else list the packages in place of imports",
                      text_join(arena, &unknown, ", "));
}

bool script_imports(struct cache *cache, struct installer *pip)
{
    const strings *argv = &cache->options->argv;
    const char *directory = policy_workdir(cache->arena, cache->policy);
    struct resolved found;
    struct buffer code = {0};
    if (argv->count > 2 && text_equal(argv->items[1], "-c") &&
        text_starts(path_name(argv->items[0]), "python")) {
        buffer_add(cache->arena, &code, argv->items[2], strlen(argv->items[2]));
    } else if (script_find(cache, &found)) {
        directory = path_parent(cache->arena, found.path);
        if (!manifest_load(cache->arena, cache->policy->layers, cache->setting, found, &code,
                           cache->error))
            return false;
    } else {
        /* Warn only for the flag: in a policy file, it applies to every command. */
        if (cache->setting->origin.kind == FROM_FLAG)
            cache_notify(cache, "pip = imports finds no script in", "the command line");
        return true;
    }
    strings modules = imports_scan(cache->arena, code.data, code.length);
    return add_packages(cache, pip, &modules, directory);
}
