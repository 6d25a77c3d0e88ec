/* Reads requirements and lock files; see requirements_files.h. */
#include "plan/requirements_files.h"

#include "base/io.h"
#include "plan/plan.h"
#include "plan/writable_dirs.h"
#include "policy/item_syntax.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum {
    MAX_FILES = 64
};

struct reader {
    struct arena *arena;
    const struct policy *policy;
    const struct setting *setting;
    struct manifest *manifest;
    struct error *error;
    size_t files;
};

static bool is_hidden(const struct reader *r, const char *real)
{
    const char *project = r->policy->layers->project;
    vec_each (hide, &r->policy->values[KEY_HIDE]) {
        strings paths = (*hide)->matches;
        if (!(*hide)->pattern)
            vec_push(r->arena, &paths, path_join(r->arena, project, (*hide)->text));
        vec_each (path, &paths) {
            const char *hidden = path_resolve(r->arena, "/", *path).path;
            if (path_within(real, hidden) && !path_within(project, hidden))
                return true;
        }
    }
    return false;
}

bool manifest_load(struct arena *arena, const struct policy_layers *layers,
                   const struct setting *setting, struct resolved found, struct buffer *text,
                   struct error *error)
{
    AUTO_CLOSE int fd = path_open(AT_FDCWD, found.path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    if (fd >= 0 && (fstat(fd, &found.status) < 0 || !S_ISREG(found.status.st_mode)))
        return fail_setting(error, setting, "%s is not a regular file", found.path);
    /* Call fstat again after reading, because a concurrent job may have modified the file. */
    if (fd < 0 || !io_read_all(arena, fd, MAX_MANIFEST_BYTES, text) || fstat(fd, &found.status) < 0)
        return fail_errno(error, "%s: cannot read %s", origin_text(arena, &setting->origin),
                          found.path);
    size_t mark = text_bom_length(text->data, text->length);
    *text = (struct buffer){text->data + mark, text->length - mark, text->capacity - mark};
    return writable_dirs_check_unmodified(layers, &found, error);
}

/* NULL after an error. */
static const char *read_text(struct reader *r, const char *path)
{
    struct resolved found = path_resolve(r->arena, "/", path);
    strings writable_dirs = writable_dirs_of(r->arena, r->policy->layers, r->policy);
    struct buffer text = {0};
    bool via_untrusted_link = false;
    vec_push(r->arena, &r->manifest->files, path);
    if (!writable_dirs_check_links(&writable_dirs, &found, &via_untrusted_link, r->error))
        return NULL;
    size_t held = r->manifest->wanted.length + r->manifest->pinned.length;
    if ((via_untrusted_link || path != r->setting->text) && is_hidden(r, found.path))
        setting_error(r->error, r->setting, "%s is hidden, so no installer may read it", path);
    else if (++r->files > MAX_FILES || held > MAX_MANIFEST_BYTES)
        setting_error(r->error, r->setting,
                      "more than 64 files or 32 MiB are included; does one include itself?");
    else if (!manifest_load(r->arena, r->policy->layers, r->setting, found, &text, r->error))
        return NULL;
    else if (strlen(text.data) < text.length)
        setting_error(r->error, r->setting, "%s has a NUL byte; save it as UTF-8 text", path);
    else
        return text.data;
    return NULL;
}

/* Returns the option's argument, or NULL if the line does not start with that option. */
static const char *argument(const char *line, const char *brief, const char *full)
{
    const char *rest = text_starts(line, full)    ? line + strlen(full)
                       : text_starts(line, brief) ? line + strlen(brief)
                                                  : NULL;
    return rest ? rest + strspn(rest, " \t=") : NULL;
}

/* pip reads lines with Python's str.splitlines, which knows more line breaks than CR and LF. */
static const char *with_newlines(struct arena *arena, const char *text)
{
    static const char *const breaks[] = {"\r",   "\v",       "\f",           "\x1c",        "\x1d",
                                         "\x1e", "\xc2\x85", "\xe2\x80\xa8", "\xe2\x80\xa9"};
    char *copy = text_copy(arena, text);
    for (size_t i = 0; i < COUNT(breaks); i++)
        for (char *at = copy; (at = strstr(at, breaks[i]));)
            memset(at, '\n', strlen(breaks[i]));
    return copy;
}

static const char *without_comment(struct arena *arena, const char *raw)
{
    const char *line = item_trim(arena, raw);
    const char *at = line;
    while (*at && !(*at == '#' && (at == line || isblank((unsigned char)at[-1]))))
        at++;
    return item_trim(arena, text_slice(arena, line, (size_t)(at - line)));
}

static bool may_expand(const struct policy *policy, const char *name, const char *value)
{
    vec_each (secret, &policy->values[KEY_SECRET])
        if (strspn((*secret)->text, NAME_CHARACTERS) == strlen(name) &&
            text_starts((*secret)->text, name))
            return false;
    return environment_passes(policy, name) || policy_lists(policy, KEY_ENV, name) ||
           (strchr(value, '.') && text_consists_of(value, "0123456789."));
}

const char *manifest_expand(struct arena *arena, const struct policy *policy,
                            const struct setting *setting, const char *text, struct error *error)
{
    struct buffer expanded = {0};
    for (const char *start; (start = strstr(text, "${"));) {
        size_t length = strspn(start + 2, NAME_CHARACTERS);
        const char *name = text_slice(arena, start + 2, length);
        const char *value = length > 0 && start[2 + length] == '}' ? getenv(name) : NULL;
        bool expands = value && *value;
        buffer_add(arena, &expanded, text, (size_t)(start - text) + (expands ? 0 : 2));
        text = start + 2 + (expands ? length + 1 : 0);
        if (!expands)
            continue;
        if (!may_expand(policy, name, value)) {
            setting_error(error, setting,
                          "a requirements file uses ${%s}, which the sandbox does not get; to show "
                          "it to the packages that are installed, pass --env-keep %s",
                          name, name);
            return NULL;
        }
        if (strchr(with_newlines(arena, value), '\n') || expanded.length > MAX_MANIFEST_BYTES) {
            setting_error(error, setting,
                          "${%s} has a line break, or makes the requirements larger than 32 MiB",
                          name);
            return NULL;
        }
        buffer_add(arena, &expanded, value, strlen(value));
    }
    buffer_add(arena, &expanded, text, strlen(text));
    return expanded.data;
}

/* pip removes an option's quotes and backslashes as a POSIX shell does. */
static const char *unquoted(struct arena *arena, const char *word)
{
    struct buffer text = {0};
    char quote = '\0';
    buffer_add(arena, &text, "", 0);
    for (; *word; word++) {
        if (quote ? *word == quote : *word == '"' || *word == '\'') {
            quote = (char)(quote ? '\0' : *word);
            continue;
        }
        word += *word == '\\' && word[1] && (!quote || (quote == '"' && strchr("\"\\", word[1])));
        buffer_add(arena, &text, word, 1);
    }
    return text.data;
}

static bool read_requirements(struct reader *r, const char *path, struct buffer *into)
{
    const char *text = read_text(r, path);
    if (!text)
        return false;
    strings lines = text_split(r->arena, with_newlines(r->arena, text), "\n");
    vec_each (raw, &lines) {
        const char *line = without_comment(r->arena, *raw);
        const char *constraints = argument(line, "-c", "--constraint");
        const char *name = constraints ? constraints : argument(line, "-r", "--requirement");
        const char *wheels = argument(line, "-f", "--find-links");
        wheels = wheels && !text_starts(unquoted(r->arena, wheels), "${")
                     ? unquoted(r->arena, wheels)
                     : NULL;
        if (line[0] == '.' || line[0] == '/' || argument(line, "-e", "--editable") ||
            (wheels && *wheels != '/' && !strstr(wheels, "://")))
            return fail_setting(r->error, r->setting,
                                "%s: the installer sees no local directory; remove \"%s\"", path,
                                line);
        if (!name) {
            buffer_format(r->arena, into, "%s%s", line, *line ? "\n" : "");
            continue;
        }
        const char *expanded = manifest_expand(r->arena, r->policy, r->setting, name, r->error);
        if (!expanded)
            return false;
        const char *next =
            path_join(r->arena, path_parent(r->arena, path), unquoted(r->arena, expanded));
        const char *real = path_resolve(r->arena, "/", next).path;
        const char *top = path_parent(r->arena, path_resolve(r->arena, "/", r->setting->text).path);
        if (!path_within(real, top) && !path_within(real, r->policy->layers->project))
            return fail_setting(r->error, r->setting,
                                "%s includes %s, which is outside the project; name it in the "
                                "policy instead",
                                path, name);
        if (!read_requirements(r, next, constraints ? &r->manifest->pinned : into))
            return false;
    }
    return true;
}

static bool add_json(struct reader *r, const char *path, struct buffer *into)
{
    const char *text = read_text(r, path);
    if (text)
        buffer_add(r->arena, into, text, strlen(text));
    return text != NULL;
}

/* Reads package.json and the lock file beside it, whichever of them the policy names. */
static bool read_npm_files(struct reader *r)
{
    const char *named = r->setting->text;
    const char *directory = path_parent(r->arena, named);
    struct manifest *manifest = r->manifest;
    if (manifest->wanted.length > 0)
        return fail_setting(r->error, r->setting, "npm takes one package.json or lock file");
    if (!text_equal(path_name(named), "package.json"))
        return add_json(r, path_join(r->arena, directory, "package.json"), &manifest->wanted) &&
               add_json(r, named, &manifest->pinned);
    const char *lock = path_join(r->arena, directory, "npm-shrinkwrap.json");
    if (access(lock, F_OK) < 0)
        lock = path_join(r->arena, directory, "package-lock.json");
    if (!add_json(r, named, &manifest->wanted))
        return false;
    if (access(lock, F_OK) == 0)
        return add_json(r, lock, &manifest->pinned);
    /* Only the directory's ctime shows whether an earlier job removed a lock file. */
    struct resolved found = path_resolve(r->arena, "/", directory);
    return writable_dirs_check_unmodified(r->policy->layers, &found, r->error) ||
           fail_setting(r->error, r->setting, "a job may have removed the lock file; add one");
}

bool manifest_read(struct arena *arena, const struct policy *policy, const struct setting *setting,
                   struct manifest *manifest, struct error *error)
{
    struct reader reader = {arena, policy, setting, manifest, error, 0};
    buffer_add(arena, &manifest->wanted, "", 0);
    buffer_add(arena, &manifest->pinned, "", 0);
    return setting->key == KEY_NPM ? read_npm_files(&reader)
                                   : read_requirements(&reader, setting->text, &manifest->wanted);
}
