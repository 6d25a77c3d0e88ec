/* Reads git's configuration files; see git_config.h. Where git would reject a line, this skips it:
 * git obeys nothing of a file that it rejects. */
#include "plan/git_config.h"

#include "base/io.h"
#include "base/path.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>

enum {
    MAX_TOTAL_BYTES = 16 << 20,
    MAX_INCLUDES = 1000,
    MAX_INCLUDE_DEPTH = 10 /* git's own limit */
};

/* Reads a regular file, and never blocks on a FIFO. */
static bool read_file(struct git_reader *reader, const char *path, struct buffer *content)
{
    struct arena *arena = reader->arena;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return false;
    if (exists && status.st_size > MAX_TOTAL_BYTES - reader->bytes_read) {
        if (!arena->lookup_error)
            arena->lookup_error = text_format(
                arena, "%s takes git's configuration past %d MiB in all; shorten or remove it",
                path, MAX_TOTAL_BYTES >> 20);
        return false;
    }
    AUTO_CLOSE int fd = exists ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    bool complete =
        fd >= 0 && io_read_all(arena, fd, (size_t)(MAX_TOTAL_BYTES - reader->bytes_read), content);
    reader->bytes_read += (off_t)content->length;
    if (!complete)
        path_note_failure(arena, path);
    return complete;
}

const char *git_pointer(struct git_reader *reader, const char *file, const char *prefix)
{
    struct buffer text = {0};
    if (!read_file(reader, file, &text) || !text_starts(text.data, prefix))
        return NULL;
    while (text.length > 0 && strchr("\r\n", text.data[text.length - 1]))
        text.data[--text.length] = '\0';
    return path_join(reader->arena, path_parent(reader->arena, file), text.data + strlen(prefix));
}

static const char *read_name(struct arena *arena, const char **at)
{
    size_t length = 0;
    while (isalnum((unsigned char)(*at)[length]) || (*at)[length] == '-')
        length++;
    char *name = text_slice(arena, *at, length);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    *at += length;
    return name;
}

/* Reads what follows "[": `section]`, `section "subsection"]` or `section.subsection]`. */
static const char *read_section(struct arena *arena, const char **at)
{
    const char *name = read_name(arena, at);
    bool has_subsection = **at != ']';
    for (bool quoted = false; **at && **at != '\n' && (quoted || **at != ']'); ++*at) {
        if (**at == '\\' && (*at)[1])
            ++*at;
        else if (**at == '"')
            quoted = !quoted;
    }
    return has_subsection ? text_format(arena, "%s.*", name) : name;
}

/* Reads what follows "=", up to the end of the line or a comment. */
static const char *read_value(struct arena *arena, const char **cursor)
{
    struct buffer value = {0};
    size_t kept = 0; /* the length without trailing white space */
    const char *at = *cursor;
    buffer_add(arena, &value, "", 0);
    for (bool quoted = false; *at && *at != '\n' && (quoted || !strchr("#;", *at)); at++) {
        char byte = *at;
        bool blank = !quoted && strchr(" \t\r", byte);
        if (byte == '"') {
            quoted = !quoted;
        } else if (text_starts(at, "\\\n") || text_starts(at, "\\\r\n")) {
            at = strchr(at, '\n');
        } else if (byte == '\\' && at[1]) {
            at++;
            buffer_add(arena, &value,
                       *at == 'n'   ? "\n"
                       : *at == 't' ? "\t"
                       : *at == 'b' ? "\b"
                                    : at,
                       1);
        } else if (!blank || value.length > 0) {
            buffer_add(arena, &value, at, 1);
        }
        if (!blank)
            kept = value.length;
    }
    value.data[kept] = '\0';
    *cursor = at;
    return value.data;
}

git_variables git_config_parse(struct git_reader *reader, const char *path)
{
    struct arena *arena = reader->arena;
    git_variables variables = {0};
    struct buffer text = {0};
    if (!read_file(reader, path, &text))
        return variables;
    const char *section = "";
    for (const char *at = text.data; at < text.data + text.length;) {
        if (*at == '#' || *at == ';') {
            at += strcspn(at, "\n");
        } else if (*at == '[') {
            at++;
            section = read_section(arena, &at);
        } else if (isalpha((unsigned char)*at)) {
            const char *key = text_format(arena, "%.64s.%s", section, read_name(arena, &at));
            at += strspn(at, " \t");
            if (*at != '=')
                continue;
            at++;
            struct git_variable variable = {key, read_value(arena, &at)};
            vec_push(arena, &variables, variable);
        } else {
            at++; /* white space, a byte-order mark, or the end of a section's header */
        }
    }
    return variables;
}

void git_config_load(struct git_reader *reader, const char *path, int depth,
                     struct git_config *config)
{
    struct arena *arena = reader->arena;
    vec_push(arena, &config->files, path);
    git_variables variables = git_config_parse(reader, path);
    /* An include is relative to the file as it was named, even if that is a symbolic link. */
    const char *directory = path_parent(arena, path);
    vec_each (variable, &variables) {
        vec_push(arena, &config->variables, *variable);
        bool includes = text_equal(variable->key, "include.path") ||
                        text_equal(variable->key, "includeif.*.path");
        const char *named = includes && depth < MAX_INCLUDE_DEPTH
                                ? git_config_path(reader, directory, variable->value)
                                : NULL;
        if (!named)
            continue;
        if (config->files.count > MAX_INCLUDES) {
            errno = E2BIG;
            path_note_failure(arena, text_format(arena, "more than %d files that %s includes",
                                                 MAX_INCLUDES, path));
            return;
        }
        const char *identity = path_join(
            arena, path_resolve(arena, "/", path_parent(arena, named)).path, path_name(named));
        if (strings_have(&config->included, identity)) {
            vec_push(arena, &config->files, named);
        } else {
            vec_push(arena, &config->included, identity);
            git_config_load(reader, named, depth + 1, config);
        }
    }
}

const char *git_config_get(const git_variables *variables, const char *key)
{
    const char *value = NULL;
    vec_each (variable, variables)
        if (text_equal(variable->key, key))
            value = variable->value;
    return value;
}

const char *git_config_path(const struct git_reader *reader, const char *base, const char *value)
{
    struct arena *arena = reader->arena;
    const char *home = reader->home;
    if (text_starts(value, ":(optional)"))
        value += strlen(":(optional)");
    if (!*value || text_starts(value, "%(prefix)/")) /* the latter is where git is installed */
        return NULL;
    if (*value != '~')
        return path_join(arena, base, value);
    size_t length = strcspn(++value, "/");
    if (length > 0) {
        const struct passwd *account = getpwnam(text_slice(arena, value, length));
        home = account ? account->pw_dir : NULL;
    }
    return home ? path_join(arena, "/", text_format(arena, "%s%s", home, value + length)) : NULL;
}
