/* Reads a job's `files` and `keep` fields; see job_files.h. */
#include "cmd/batch/job_files.h"

#include "base/io.h"
#include "cmd/batch/worker_setup.h"

#include <string.h>

enum {
    MAX_FILES = 1000
};

/* The name as a clean relative path, or NULL after an error. */
static const char *read_name(struct arena *arena, const char *field, const char *name,
                             struct error *error)
{
    strings steps = text_split(arena, name, "/");
    strings kept = {0};
    vec_each (step, &steps)
        if (!text_equal(*step, "."))
            vec_push(arena, &kept, *step);
    if (name[0] != '/' && kept.count > 0 && !strings_have(&kept, "..") && !text_ends(name, "/"))
        return text_join(arena, &kept, "/");
    error_add(error, false,
              "%s: \"%s\" is not a file in the working directory; use a relative name without ..",
              field, name);
    return NULL;
}

static const char *read_name_value(struct arena *arena, const char *field, const json_t *value,
                                   struct error *error)
{
    const char *name = json_string_value(value);
    if (name && strlen(name) == json_string_length(value))
        return read_name(arena, field, name, error);
    error_add(error, false, "%s: expected a file's name", field);
    return NULL;
}

/* Line breaks are ignored, since base64(1) writes them. */
static bool add_base64(struct arena *arena, struct buffer *out, const char *text, size_t length)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *bytes = arena_alloc(arena, length, 1);
    size_t count = 0;
    unsigned group = 0;
    unsigned bits = 0;
    bool padded = false;
    for (size_t i = 0; i < length; i++) {
        const char *digit = memchr(digits, text[i], sizeof digits - 1);
        padded |= text[i] == '=';
        if (text[i] == '=' || text[i] == '\n' || text[i] == '\r')
            continue;
        if (!digit || padded)
            return false;
        group = group << 6 | (unsigned)(digit - digits);
        if ((bits += 6) >= 8)
            bytes[count++] = (char)(group >> (bits -= 8));
    }
    buffer_add(arena, out, bytes, count);
    return bits < 6;
}

static bool read_source(struct arena *arena, const struct job_files *files, json_t *value,
                        struct placed_file *file, struct error *error)
{
    if (!job_field(value, "path"))
        return fail(error, "files: %s: \"path\" is missing; it names the file that the job kept",
                    file->name);
    const char *field = text_format(arena, "files: %s: path", file->name);
    const char *id = job_key(arena, job_field(value, "from"));
    const char *path = read_name_value(arena, field, job_field(value, "path"), error);
    if (!path)
        return false;
    if (!id)
        return fail(error, "files: %s: from: expected a string or a number", file->name);
    const json_t *entry = json_object_get(json_object_get(files->sources, id), path);
    if (!entry)
        return fail(error, "files: job %s has not kept %s; see its keep list and its warnings", id,
                    path);
    file->is_kept = true;
    file->position = json_integer_value(json_array_get(entry, KEPT_POSITION));
    file->size = json_integer_value(json_array_get(entry, KEPT_SIZE));
    file->executable = json_is_true(json_array_get(entry, KEPT_EXECUTABLE));
    return true;
}

/* The contents grow in `scratch`. */
static bool read_file(struct arena *arena, struct arena *scratch, struct job_files *files,
                      struct placed_file file, json_t *value, struct buffer *contents,
                      struct error *error)
{
    const json_t *text = json_is_string(value) ? value : job_field(value, "text");
    const json_t *base64 = job_field(value, "base64");
    const json_t *executable = job_field(value, "executable");
    size_t fields = json_object_size(value) - (executable != NULL);
    bool is_kept = fields <= 2 && job_field(value, "from");
    if ((executable && !json_is_boolean(executable)) ||
        !(is_kept || (fields <= 1 && (json_is_string(text) || json_is_string(base64)))))
        return fail(error,
                    "files: %s: expected text, {\"base64\": ..., \"executable\": true} or "
                    "{\"from\": ID, \"path\": ...}",
                    file.name);
    file.position = (int64_t)contents->length;
    if (text)
        buffer_add(scratch, contents, json_string_value(text), json_string_length(text));
    if (base64 &&
        !add_base64(scratch, contents, json_string_value(base64), json_string_length(base64)))
        return fail(error, "files: %s: this is not valid base64", file.name);
    file.size = (int64_t)contents->length - file.position;
    if (is_kept && !read_source(arena, files, value, &file, error))
        return false;
    if (executable)
        file.executable = json_is_true(executable);
    vec_push(arena, &files->placed, file);
    return true;
}

static bool read_keep(struct arena *arena, const json_t *keep, struct job_files *files,
                      struct error *error)
{
    bool list = json_is_array(keep);
    if (json_array_size(keep) > MAX_FILES)
        return fail(error, "keep: a job can keep at most %d files", MAX_FILES);
    for (size_t i = 0; keep && i < (list ? json_array_size(keep) : 1); i++) {
        const char *name =
            read_name_value(arena, "keep", list ? json_array_get(keep, i) : keep, error);
        if (!name)
            return false;
        vec_push(arena, &files->keep, name);
    }
    return true;
}

bool job_files_open(struct arena *arena, const struct job *job, struct job_files *files,
                    struct error *error)
{
    AUTO_ARENA struct arena scratch = {0};
    struct buffer contents = {0};
    const char *name = NULL;
    json_t *value = NULL;
    files->has_own_directory = job->files != NULL;
    if (job->files && !json_is_object(job->files))
        return fail(error, "files: expected an object from names to contents");
    if (json_object_size(job->files) > MAX_FILES)
        return fail(error, "files: a job can have at most %d", MAX_FILES);
    json_object_foreach(job->files, name, value)
    {
        struct placed_file file = {.name = read_name(arena, "files", name, error)};
        if (!file.name || !read_file(arena, &scratch, files, file, value, &contents, error))
            return false;
    }
    /* The command is forked from this process, whose heap would count towards its peak memory. */
    json_object_clear(job->files);
    if (contents.length > 0 &&
        (files->contents = worker_setup_input_file(contents.data, contents.length)) < 0)
        return fail_errno(error, "files: cannot hold the contents");
    return read_keep(arena, job->keep, files, error);
}

void job_files_close(struct job_files *files)
{
    io_close(&files->contents);
    io_close(&files->workdir);
}
