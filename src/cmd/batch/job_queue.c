/* The jobs that wait, and their dependencies; see job_queue.h. Runs in the batch's main process. */
#include "cmd/batch/job_queue.h"

#include "base/io.h"
#include "cmd/batch/job_files.h"
#include "cmd/batch/job_scheduler.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_QUEUED_JOBS = 4096,
    MAX_QUEUED_BYTES = 16 << 20,
    NOT_ENDED = -1
};

/* The items of an array in `failed_groups`. */
enum {
    FAILURE_VERDICT,
    FAILURE_LINE
};

/* The items of an array in `repeatable`. */
enum {
    SAVED_OFFSET, /* in `saved_lines` */
    SAVED_LENGTH,
    SAVED_LINE,
    SAVED_NEEDS /* the ids of the repeatable jobs whose files it needs */
};

static json_int_t integer_at(const json_t *array, size_t index)
{
    return json_integer_value(json_array_get(array, index));
}

void job_queue_open(struct job_queue *queue)
{
    *queue = (struct job_queue){.end = &queue->first,
                                .results = json_object(),
                                .kept = json_object(),
                                .failed_groups = json_object(),
                                .repeatable = json_object(),
                                .saved_lines = -1};
}

void job_queue_close(struct job_queue *queue)
{
    while (queue->first)
        queued_job_free(job_queue_take(queue, &queue->first));
    json_decref(queue->results);
    json_decref(queue->kept);
    json_decref(queue->failed_groups);
    json_decref(queue->repeatable);
    io_close(&queue->saved_lines);
}

bool job_queue_has_room(const struct job_queue *queue)
{
    return queue->count < MAX_QUEUED_JOBS && queue->bytes < MAX_QUEUED_BYTES;
}

/* An arena for each job would take several times the memory of a typical line. */
static struct queued_job *make_job(const struct line *line)
{
    struct queued_job *job = calloc(1, sizeof *job + line->length);
    if (!job) {
        say("out of memory");
        _exit(EXIT_SBX_FAILED);
    }
    job->line = *line;
    if (line->length > 0)
        job->line.text = memcpy(job->text, line->text, line->length);
    return job;
}

void queued_job_free(struct queued_job *job)
{
    if (!job)
        return;
    json_t *values[] = {job->refusal, job->id,   job->group,  job->result,
                        job->after,   job->kept, job->sources};
    for (size_t i = 0; i < COUNT(values); i++)
        json_decref(values[i]);
    free(job);
}

struct queued_job *job_queue_take(struct job_queue *queue, struct queued_job **link)
{
    struct queued_job *job = *link;
    if (!(*link = job->next))
        queue->end = link;
    queue->count--;
    queue->bytes -= job->line.length;
    return job;
}

/* The failure of the group on a line before `line`, or NULL. */
static const json_t *group_failure(const struct job_queue *queue, const char *group, uint64_t line)
{
    const json_t *failure = group ? json_object_get(queue->failed_groups, group) : NULL;
    return failure && (uint64_t)integer_at(failure, FAILURE_LINE) < line ? failure : NULL;
}

static void fail_group(struct job_queue *queue, const char *group, uint64_t line,
                       enum verdict verdict)
{
    if (group && verdict != VERDICT_OK && !group_failure(queue, group, line))
        json_object_set_new(queue->failed_groups, group,
                            json_pack("[i,I]", (int)verdict, (json_int_t)line));
}

void job_queue_settle(struct job_queue *queue, struct queued_job *job, enum verdict result)
{
    json_integer_set(job->result, result);
    queue->has_new_failure |= result != VERDICT_OK;
    fail_group(queue, json_string_value(job->group), job->line.number, result);
    queued_job_free(job);
}

struct readiness job_queue_readiness(const struct job_queue *queue, const struct queued_job *job)
{
    struct readiness readiness = {.skipped_for = VERDICT_OK};
    const char *id = NULL;
    json_t *result = NULL;
    json_object_foreach(job->after, id, result)
    {
        json_int_t verdict = json_integer_value(result);
        if (verdict != NOT_ENDED && verdict != VERDICT_OK)
            return (struct readiness){.skipped_for = (enum verdict)verdict, .failed_job = id};
        readiness.waits |= verdict == NOT_ENDED;
    }
    const json_t *failure = group_failure(queue, json_string_value(job->group), job->line.number);
    if (failure && !job->repeated)
        return (struct readiness){.skipped_for =
                                      (enum verdict)integer_at(failure, FAILURE_VERDICT)};
    return readiness;
}

/* The key of a field's id or name, or NULL after an error. */
static const char *read_key(struct arena *arena, const char *field, const json_t *value,
                            struct error *error)
{
    const char *key = job_key(arena, value);
    if (!key)
        error_add(error, false, "%s: expected a string or a number", field);
    return key;
}

/* Whether an earlier line has the id as a number where `id` is a string, or the reverse. */
static bool has_id_of_other_type(const struct job_queue *queue, const char *id)
{
    AUTO_ARENA struct arena arena = {0};
    return json_object_get(queue->results,
                           id[0] == '"' ? text_format(&arena, "%.*s", (int)strlen(id) - 2, id + 1)
                                        : text_format(&arena, "\"%s\"", id)) != NULL;
}

static void depend_on(const struct job_queue *queue, struct queued_job *job, const char *field,
                      const char *id, struct error *error)
{
    json_t *result = json_object_get(queue->results, id);
    if (!job->after)
        job->after = json_object();
    if (result)
        json_object_set(job->after, id, result);
    else
        error_add(error, false, "%s: no earlier line has the id %s%s", field, id,
                  has_id_of_other_type(queue, id)
                      ? "; a string and a number are different ids, so add or remove the quotes"
                      : "");
}

static void read_after(struct arena *arena, const struct job_queue *queue, struct queued_job *job,
                       const json_t *after, struct error *error)
{
    bool list = json_is_array(after);
    for (size_t i = 0; after && error->count == 0 && i < (list ? json_array_size(after) : 1); i++) {
        const char *id = read_key(arena, "after", list ? json_array_get(after, i) : after, error);
        if (id)
            depend_on(queue, job, "after", id, error);
    }
}

/* The ids that `files` names. A worker checks the rest of that field. */
static strings source_ids(struct arena *arena, json_t *object)
{
    json_t *lists[] = {job_field(object, "files"),
                       job_field(job_field(object, "interactor"), "files")};
    strings ids = {0};
    const char *name = NULL;
    json_t *file = NULL;
    for (size_t i = 0; i < COUNT(lists); i++)
        json_object_foreach(lists[i], name, file)
        {
            const char *id = job_key(arena, job_field(file, "from"));
            if (id)
                vec_push(arena, &ids, id);
        }
    return ids;
}

static void read_sources(const struct job_queue *queue, struct queued_job *job, const strings *ids,
                         struct error *error)
{
    vec_each (id, ids) {
        json_t *kept = json_object_get(queue->kept, *id);
        if (error->count == 0)
            depend_on(queue, job, "files", *id, error);
        if (!job->sources)
            job->sources = json_object();
        if (kept)
            json_object_set(job->sources, *id, kept);
    }
    job->uses_files |= ids->count > 0;
}

static bool keeps_files(json_t *object)
{
    return job_field(object, "keep") || job_field(job_field(object, "interactor"), "keep");
}

/* Makes the job the one that its id stands for on later lines. */
static void register_id(struct job_queue *queue, struct queued_job *job, json_t *object)
{
    const char *id = json_string_value(job->id);
    job->uses_files |= keeps_files(object);
    if (!id)
        return;
    json_object_set_new(queue->results, id, json_incref(job->result = json_integer(NOT_ENDED)));
    if (keeps_files(object))
        json_object_set_new(queue->kept, id, json_incref(job->kept = json_object()));
    else
        json_object_del(queue->kept, id);
}

static void append(struct job_queue *queue, struct queued_job *job, const struct error *refusal)
{
    if (refusal->count > 0)
        job->refusal = json_string_nocheck(refusal->text);
    queue->has_new_failure |=
        job->refusal || job_queue_readiness(queue, job).skipped_for != VERDICT_OK;
    job->sequence = queue->sequence++;
    *queue->end = job;
    queue->end = &job->next;
    queue->count++;
    queue->bytes += job->line.length;
}

/* The input may be a pipe, so a line that may be needed again is saved in a file. */
static bool save_line(struct arena *arena, struct job_queue *queue, const struct queued_job *job,
                      const strings *sources)
{
    if (queue->saved_lines < 0)
        queue->saved_lines = job_files_open_temporary(arena);
    off_t offset = lseek(queue->saved_lines, 0, SEEK_END);
    if (offset < 0 || !io_write_all(queue->saved_lines, job->text, job->line.length))
        return false;
    json_t *needs = json_array();
    vec_each (id, sources)
        if (json_object_get(queue->repeatable, *id))
            json_array_append_new(needs, json_string(*id));
    json_object_set_new(queue->repeatable, json_string_value(job->id),
                        json_pack("[I,I,I,o]", (json_int_t)offset, (json_int_t)job->line.length,
                                  (json_int_t)job->line.number, needs));
    return true;
}

/* Its `after` and `group` were satisfied when it first ran, so they cannot skip it now. */
static void repeat_job(struct job_queue *queue, const char *id, const json_t *saved)
{
    AUTO_ARENA struct arena arena = {0};
    struct error error = {0};
    struct line line = {.length = (size_t)integer_at(saved, SAVED_LENGTH),
                        .number = (uint64_t)integer_at(saved, SAVED_LINE)};
    char *text = arena_alloc(&arena, line.length, 1);
    line.text = text;
    if (pread(queue->saved_lines, text, line.length, integer_at(saved, SAVED_OFFSET)) !=
        (ssize_t)line.length)
        error_add(&error, true, "cannot read the line again");
    json_auto_t *object = job_parse(&line, &error);
    struct queued_job *job = make_job(&line);
    strings sources = source_ids(&arena, object);
    job->id = json_string(id);
    job->group = json_string(job_key(&arena, job_field(object, "group")));
    job->repeated = true;
    read_sources(queue, job, &sources, &error);
    register_id(queue, job, object);
    append(queue, job, &error);
    queue->resumed--;
    json_object_del(queue->repeatable, id);
}

/* Queues those of `ids` whose kept files went with an earlier run, each after the jobs whose files
 * it needs in turn. The chain can be as long as the input, so this does not recurse. */
static void repeat_jobs(struct arena *arena, struct job_queue *queue, const strings *ids)
{
    strings stack = {0};
    vec_each (id, ids)
        vec_push(arena, &stack, *id);
    while (stack.count > 0) {
        const char *id = stack.items[stack.count - 1];
        json_t *saved = json_object_get(queue->repeatable, id);
        json_t *needs = json_array_get(saved, SAVED_NEEDS);
        for (size_t i = 0; i < json_array_size(needs); i++)
            vec_push(arena, &stack, text_copy(arena, json_string_value(json_array_get(needs, i))));
        if (json_array_size(needs) > 0) {
            json_array_clear(needs);
            continue;
        }
        stack.count--;
        if (saved)
            repeat_job(queue, id, saved);
    }
}

/* `id` is NULL if the line has none, and `object` if the line was not parsed. */
static void add_job(struct arena *arena, struct job_queue *queue, struct resume_file *resume_file,
                    const struct line *line, const char *id, json_t *object, struct error *error)
{
    struct queued_job *job = make_job(line);
    strings sources = source_ids(arena, object);
    enum verdict earlier = VERDICT_ERROR;
    if (error->count == 0 && resume_file_claim(resume_file, id, line->number, &earlier, error))
        job->id = json_string(id);
    if (job_field(object, "group"))
        job->group = json_string(read_key(arena, "group", job_field(object, "group"), error));
    if (earlier != VERDICT_ERROR &&
        (earlier != VERDICT_OK || !keeps_files(object) || save_line(arena, queue, job, &sources))) {
        register_id(queue, job, NULL);
        job_queue_settle(queue, job, earlier);
        queue->resumed++;
        return;
    }
    read_after(arena, queue, job, job_field(object, "after"), error);
    read_sources(queue, job, &sources, error);
    if (error->count == 0 && job_queue_readiness(queue, job).skipped_for == VERDICT_OK) {
        repeat_jobs(arena, queue, &sources);
        read_sources(queue, job, &sources, error); /* now those of the repeated jobs */
    }
    register_id(queue, job, object);
    append(queue, job, error);
}

bool cancellation_matches(struct cancellation cancellation, const struct queued_job *job)
{
    return (cancellation.id && job->id &&
            text_equal(cancellation.id, json_string_value(job->id))) ||
           (cancellation.group && job->group &&
            text_equal(cancellation.group, json_string_value(job->group)));
}

static struct cancellation read_cancellation(struct arena *arena, json_t *object,
                                             struct error *error)
{
    const json_t *id = job_field(object, "cancel");
    const json_t *group = job_field(object, "cancel_group");
    const char *field = id ? "cancel" : "cancel_group";
    if (!id && !group)
        return (struct cancellation){0};
    if (json_object_size(object) > 1) {
        error_add(error, false, "%s must be the only field on its line", field);
        return (struct cancellation){0};
    }
    const char *key = read_key(arena, field, id ? id : group, error);
    return (struct cancellation){id ? key : NULL, id ? NULL : key};
}

struct cancellation job_queue_add(struct arena *arena, struct job_queue *queue,
                                  struct resume_file *resume_file, const struct line *line)
{
    struct error error = {0};
    struct job_outline outline = job_outline(line);
    /* Most lines are parsed only by their worker, since this process serves all the workers. */
    bool parses = outline.affects_schedule || line->too_long || resume_file->file;
    json_auto_t *object = parses ? job_parse(line, &error) : NULL;
    struct cancellation cancellation = read_cancellation(arena, object, &error);
    if (!cancellation.id && !cancellation.group) {
        json_auto_t *id =
            object || !outline.id || outline.containers > MAX_CONTAINERS ||
                    outline.commas > MAX_VALUES
                ? json_incref(job_id(object))
                : json_loadb(outline.id, outline.id_length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        add_job(arena, queue, resume_file, line, job_key(arena, id), object, &error);
        return cancellation;
    }
    if (cancellation.id && !json_object_get(queue->results, cancellation.id))
        say("warning: line %" PRIu64 ": cancel: no earlier line has the id %s", line->number,
            text_printable(arena, cancellation.id));
    fail_group(queue, cancellation.group, line->number, VERDICT_CANCELLED);
    for (struct queued_job *job = queue->first; job; job = job->next)
        job->cancelled |= cancellation_matches(cancellation, job);
    return cancellation;
}
