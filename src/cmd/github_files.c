/* Private copies of GitHub's environment files, such as $GITHUB_OUTPUT; see ci_job.h. */
#include "cmd/ci_job.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"
#include "base/path_directories.h"
#include "policy/ci_runner_paths.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define OUTPUT "GITHUB_OUTPUT"
#define ORIGIN "the private environment files"

enum {
    MAX_FILE_BYTES = 1 << 20,
    MAX_NAMES_SHOWN = 10
};

struct assignment {
    const char *name;
    const char *value;
};

typedef VEC(struct assignment) assignments;

static bool is_output_name(const char *name)
{
    bool valid = isalpha((unsigned char)name[0]) || name[0] == '_';
    for (const char *at = name; valid && *at; at++)
        valid = isalnum((unsigned char)*at) || *at == '_' || *at == '-';
    return valid;
}

static bool check_outputs(const strings *outputs, struct error *error)
{
    const char *real = getenv(OUTPUT);
    vec_each (name, outputs)
        if (!is_output_name(*name))
            return fail(error,
                        "--github-output: \"%s\" is not a name; use letters, digits, - and _, and "
                        "repeat the option for each output",
                        *name);
    return outputs->count == 0 || (real && *real) ||
           fail(error, "--github-output: $" OUTPUT " is not set; use it in a GitHub Actions step");
}

/* Whether the policy hands over the real file, by passing its variable and granting the path. */
static bool is_granted(const struct policy *policy, const char *variable, const char *path)
{
    vec_each (setting, &policy->values[KEY_WRITE])
        if ((*setting)->origin.kind != FROM_PRESET && path_within(path, (*setting)->text))
            return policy_lists(policy, KEY_ENV, variable) ||
                   policy_lists(policy, KEY_ENV_KEEP, variable);
    return false;
}

bool github_files_create(struct arena *arena, const struct policy *policy, const strings *outputs,
                         struct ci_job *job, struct policy_request *added, struct error *error)
{
    if (!check_outputs(outputs, error))
        return false;
    for (const char *const *name = ci_environment_files; *name; name++) {
        const char *real = getenv(*name);
        bool forwarded = outputs->count > 0 && text_equal(*name, OUTPUT);
        if (real && *real && (forwarded || !is_granted(policy, *name, real)))
            vec_push(arena, &job->variables, *name);
    }
    if (job->variables.count == 0)
        return true;

    /* The runner empties $RUNNER_TEMP after the job, so nothing stays if sbx is killed. */
    const char *temporary = getenv("RUNNER_TEMP");
    const char *parent =
        path_resolve(arena, "/", temporary && temporary[0] == '/' ? temporary : "/tmp").path;
    const char *directory = text_format(arena, "%s/sbx-%s", parent, system_unique_name(arena));
    AUTO_UMASK mode_t mask = path_own_umask();
    if (mkdir(directory, S_IRWXU) < 0)
        return fail_errno(error, "cannot make a directory in %s for " ORIGIN, parent);
    job->directory = directory;
    vec_push(arena, &added->overrides, (struct override){KEY_WRITE, directory, ORIGIN});
    vec_each (name, &job->variables) {
        const char *path = path_join(arena, directory, *name);
        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (fd < 0)
            return fail_errno(error, "cannot make %s", path);
        vec_push(arena, &added->overrides,
                 (struct override){KEY_ENV, text_format(arena, "%s=%s", *name, path), ORIGIN});
    }
    return true;
}

/* A hard link's other name could be a file that the command cannot read. */
static bool read_private(struct arena *arena, const struct ci_job *job, const char *variable,
                         struct buffer *text, struct error *error)
{
    struct stat status;
    AUTO_CLOSE int fd = path_open_regular(AT_FDCWD, path_join(arena, job->directory, variable));
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_nlink > 1)
        return fail(error, "it is no longer a readable regular file with one name");
    if (!io_read_all(arena, fd, MAX_FILE_BYTES, text))
        return errno == EFBIG ? fail(error, "it is larger than 1 MiB; use a file in the workspace")
                              : fail_errno(error, "it cannot be read");
    buffer_add(arena, text, "", 0);
    return strlen(text->data) == text->length || fail(error, "it has a NUL byte");
}

/* Returns the line at `*at` without its LF or CRLF, and moves past it. */
static const char *next_line(struct arena *arena, const char **at, unsigned *number)
{
    size_t length = strcspn(*at, "\n");
    const char *line = text_slice(arena, *at, length - (length > 0 && (*at)[length - 1] == '\r'));
    *at += length + ((*at)[length] == '\n');
    ++*number;
    return line;
}

/* Reads the lines up to one that is `delimiter`. Returns NULL if there is none. */
static const char *read_delimited(struct arena *arena, const char **at, unsigned *number,
                                  const char *delimiter)
{
    struct buffer value = {0};
    buffer_add(arena, &value, "", 0);
    for (const char *separator = ""; **at; separator = "\n") {
        const char *line = next_line(arena, at, number);
        if (text_equal(line, delimiter))
            return value.data;
        buffer_format(arena, &value, "%s%s", separator, line);
    }
    return NULL;
}

/* Each entry is NAME=VALUE, or NAME<<DELIMITER with the value on the lines that follow. */
static bool parse(struct arena *arena, struct buffer text, assignments *found, struct error *error)
{
    unsigned number = 0;
    for (const char *at = text.data + text_bom_length(text.data, text.length); *at;) {
        const char *line = next_line(arena, &at, &number);
        const char *equals = strchr(line, '=');
        const char *marker = strstr(line, "<<");
        bool delimited = marker && (!equals || marker < equals);
        const char *end = delimited ? marker : equals;
        unsigned first = number;
        if (!*line)
            continue;
        if (!end || end == line || (delimited && !marker[2]))
            return fail(error, "line %u is neither NAME=VALUE nor NAME<<DELIMITER", first);
        const char *value = delimited ? read_delimited(arena, &at, &number, marker + 2) : end + 1;
        if (!value)
            return fail(error, "the value that starts on line %u has no closing delimiter", first);
        vec_push(arena, found,
                 (struct assignment){text_slice(arena, line, (size_t)(end - line)), value});
    }
    return true;
}

/* GitHub ignores the letter case of an output's name. */
static bool is_listed(const strings *names, const char *name)
{
    vec_each (listed, names)
        if (strcasecmp(*listed, name) == 0)
            return true;
    return false;
}

/* The delimiter is chosen after the command has ended, so no value can contain it. */
static bool forward(struct arena *arena, const assignments *written, const strings *outputs,
                    strings *notices, struct error *error)
{
    struct buffer text = {0};
    const char *delimiter = text_format(arena, "sbx-%s", system_unique_name(arena));
    vec_each (name, outputs) {
        const char *value = NULL;
        vec_each (entry, written)
            if (strcasecmp(entry->name, *name) == 0)
                value = entry->value;
        if (!value)
            vec_push(arena, notices,
                     text_format(arena, "the command wrote no output %s to $" OUTPUT, *name));
        else if (strpbrk(value, "\r\n"))
            buffer_format(arena, &text, "%s<<%s\n%s\n%s\n", *name, delimiter, value, delimiter);
        else
            buffer_format(arena, &text, "%s=%s\n", *name, value);
    }
    return text.length == 0 || github_file_append(OUTPUT, text, error);
}

bool github_file_append(const char *variable, struct buffer text, struct error *error)
{
    const char *path = getenv(variable);
    if (!path)
        return fail(error, "$%s is not set", variable);
    AUTO_CLOSE int fd =
        open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
    return (fd >= 0 && io_write_all(fd, text.data, text.length)) ||
           fail_errno(error, "cannot add to $%s, %s", variable, path);
}

/* Names what was written, but no value, which could be a secret. */
static void note_discarded(struct arena *arena, const char *variable, const assignments *written,
                           const strings *forwarded, strings *notices)
{
    strings names = {0};
    vec_each (entry, written)
        if (names.count <= MAX_NAMES_SHOWN && !is_listed(forwarded, entry->name) &&
            !strings_have(&names, entry->name))
            vec_push(arena, &names,
                     names.count < MAX_NAMES_SHOWN ? text_format(arena, "%.80s", entry->name)
                                                   : "and more");
    if (names.count == 0 && written->count > 0)
        return;
    vec_push(arena, notices,
             text_format(arena, "what the command wrote to $%s was discarded%s%s; %s", variable,
                         names.count ? ": " : "", text_join(arena, &names, ", "),
                         text_equal(variable, OUTPUT)
                             ? "forward an output with --github-output NAME"
                             : "write that file in a step outside the sandbox"));
}

static void finish_file(struct arena *arena, const struct ci_job *job, const char *variable,
                        const strings *outputs, struct outcome *outcome)
{
    struct buffer text = {0};
    assignments written = {0};
    struct error cause = {0};
    bool has_names = !text_equal(variable, "GITHUB_PATH") && !text_ends(variable, "SUMMARY");
    bool valid = read_private(arena, job, variable, &text, &cause) &&
                 (!has_names || parse(arena, text, &written, &cause));
    if (outputs->count > 0 &&
        (!valid || !forward(arena, &written, outputs, &outcome->notices, &cause))) {
        fail_with(&outcome->error, "no output was forwarded from $" OUTPUT, &cause);
        if (outcome->verdict == VERDICT_OK)
            outcome->verdict = VERDICT_ERROR;
    } else if (!valid || text.length > 0) {
        note_discarded(arena, variable, &written, outputs, &outcome->notices);
    }
}

void github_files_finish(struct arena *arena, const struct ci_job *job, const strings *outputs,
                         struct outcome *outcome)
{
    const strings none = {0};
    if (!job->directory)
        return;
    vec_each (name, &job->variables)
        if (outcome->spec)
            finish_file(arena, job, *name, text_equal(*name, OUTPUT) ? outputs : &none, outcome);
    if (!path_remove_tree(AT_FDCWD, job->directory))
        vec_push(arena, &outcome->warnings,
                 text_format(arena, "cannot remove %s: %s", job->directory, strerror(errno)));
}
