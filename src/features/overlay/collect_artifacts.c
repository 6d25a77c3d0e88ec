/* Collects the regular files that a command leaves in $SBX_ARTIFACTS, up to the bounds that
 * sbx-report(5) states. Runs in the supervisor once the command has ended, and trusts nothing in
 * that directory. */
#include "features/features.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum {
    MAX_MEBIBYTES = 16,
    MAX_FILES = 256,
    MAX_ENTRIES = 4096,
    MAX_DEPTH = 8,
    NAMED_OMISSIONS = 10
};

static const struct {
    const char *extension;
    const char *mime;
} types[] = {
    {".csv", "text/csv"},
    {".css", "text/css"},
    {".gif", "image/gif"},
    {".gz", "application/gzip"},
    {".htm", "text/html"},
    {".html", "text/html"},
    {".jpeg", "image/jpeg"},
    {".jpg", "image/jpeg"},
    {".js", "text/javascript"},
    {".json", "application/json"},
    {".md", "text/markdown"},
    {".mp3", "audio/mpeg"},
    {".mp4", "video/mp4"},
    {".pdf", "application/pdf"},
    {".png", "image/png"},
    {".svg", "image/svg+xml"},
    {".tsv", "text/tab-separated-values"},
    {".webp", "image/webp"},
    {".xml", "application/xml"},
    {".zip", "application/zip"},
};

struct collector {
    struct arena *arena;
    artifacts *artifacts;
    strings *warnings;
    size_t bytes_left;
    size_t entries; /* more than MAX_ENTRIES once some were not looked at */
    size_t omissions;
};

static const char *mime_of(const char *name, const struct buffer *content)
{
    const char *extension = strrchr(name, '.');
    for (size_t i = 0; extension && i < COUNT(types); i++)
        if (strcasecmp(extension, types[i].extension) == 0)
            return types[i].mime;
    bool is_text = buffer_is_utf8(content) && strlen(content->data) == content->length;
    return is_text ? "text/plain" : "application/octet-stream";
}

static void omit(struct collector *c, const char *path, const char *cause)
{
    if (c->omissions++ < NAMED_OMISSIONS)
        vec_push(c->arena, c->warnings,
                 text_format(c->arena, "the artifact %s was left out: %s",
                             text_printable(c->arena, path), cause));
}

/* Why a file with this status cannot be taken, or NULL. */
static const char *find_problem(const struct collector *c, const struct stat *status)
{
    if (S_ISLNK(status->st_mode))
        return "it is a symbolic link";
    if (!S_ISREG(status->st_mode))
        return "it is not a regular file";
    /* Its other name may be one that the command could link to but not read. */
    if (status->st_nlink > 1)
        return "it is a hard link; copy the file instead";
    if (c->artifacts->count == MAX_FILES)
        return text_format(c->arena, "a report holds at most %d artifacts", MAX_FILES);
    if (status->st_size > (off_t)c->bytes_left)
        return text_format(c->arena, "a report holds at most %d MiB of artifacts", MAX_MEBIBYTES);
    return NULL;
}

/* Returns the cause of a failure, or NULL. The file is checked again once it is open, in case a
 * process has outlived an init that was killed. */
static const char *take_file(struct collector *c, int at, const char *name, const char *path)
{
    struct artifact artifact = {.name = path};
    struct stat status;
    AUTO_CLOSE int fd = openat(at, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return strerror(errno);
    const char *cause = find_problem(c, &status);
    if (cause)
        return cause;
    if (!io_read_all(c->arena, fd, (size_t)status.st_size, &artifact.content))
        return strerror(errno);
    artifact.mime = mime_of(name, &artifact.content);
    c->bytes_left -= artifact.content.length;
    vec_push(c->arena, c->artifacts, artifact);
    return NULL;
}

static bool take_directory(struct collector *c, int at, const char *name, const char *prefix,
                           int depth);

/* Returns the cause of a failure, or NULL. */
static const char *take_entry(struct collector *c, int at, const char *name, const char *path,
                              int depth)
{
    struct stat status;
    /* The two joiners are a part of ordinary Persian, Indic and emoji names. */
    if (!text_equal(name, text_printable_except(c->arena, name, "\u200c\u200d")))
        return "its name is not printable UTF-8";
    if (fstatat(at, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return strerror(errno);
    if (!S_ISDIR(status.st_mode)) {
        const char *cause = find_problem(c, &status);
        return cause ? cause : take_file(c, at, name, path);
    }
    if (depth == MAX_DEPTH)
        return text_format(c->arena, "it is a directory more than %d levels down", MAX_DEPTH);
    return take_directory(c, at, name, text_format(c->arena, "%s/", path), depth + 1)
               ? NULL
               : strerror(errno);
}

/* In the order of the names, so that the same files always give the same report. */
static bool take_directory(struct collector *c, int at, const char *name, const char *prefix,
                           int depth)
{
    AUTO_CLOSEDIR DIR *directory = io_open_directory(at, name);
    const struct dirent *entry = NULL;
    strings names = {0};
    while (directory && (entry = io_next_entry(directory)) && ++c->entries <= MAX_ENTRIES)
        vec_push(c->arena, &names, text_copy(c->arena, entry->d_name));
    if (!directory || (!entry && errno != 0))
        return false;
    strings_sort(&names);
    vec_each (child, &names) {
        const char *path = text_format(c->arena, "%s%s", prefix, *child);
        const char *cause = take_entry(c, dirfd(directory), *child, path, depth);
        if (cause)
            omit(c, path, cause);
    }
    return true;
}

/* The state is the directory, or -1. Init sends it before the command starts. */
static bool prepare(void *state, struct supervisor *s)
{
    (void)s;
    *(int *)state = -1;
    return true;
}

static void on_message(void *state, struct supervisor *s, const struct message *message, int *fd)
{
    int *directory = state;
    if (message->kind == MESSAGE_ARTIFACTS && s->options->artifacts && *directory < 0)
        *directory = io_take(fd);
}

static void finish(void *state, struct supervisor *s)
{
    AUTO_CLOSE int directory = *(int *)state;
    struct arena *arena = s->arena;
    strings *warnings = &s->outcome->warnings;
    if (!s->started || !s->options->artifacts)
        return;
    s->outcome->lists_artifacts = true;
    struct collector c = {.arena = arena,
                          .artifacts = &s->outcome->artifacts,
                          .warnings = warnings,
                          .bytes_left = (size_t)MAX_MEBIBYTES << 20};
    struct stat status;
    if (fstat(directory, &status) == 0 && status.st_nlink == 0)
        vec_push(arena, warnings, "no artifacts were read: the run removed $SBX_ARTIFACTS");
    else if (!take_directory(&c, directory, ".", "", 0))
        vec_push(arena, warnings,
                 text_format(arena, "no artifacts were read: $SBX_ARTIFACTS: %s", strerror(errno)));
    if (c.omissions > NAMED_OMISSIONS)
        vec_push(arena, warnings,
                 text_format(arena, "artifacts left out besides those: %zu",
                             c.omissions - NAMED_OMISSIONS));
    if (c.entries > MAX_ENTRIES)
        vec_push(arena, warnings,
                 text_format(arena, "only %d of the entries in $SBX_ARTIFACTS were looked at",
                             MAX_ENTRIES));
}

const struct feature feature_artifacts = {sizeof(int), .prepare = prepare, .message = on_message,
                                          .finish = finish};
