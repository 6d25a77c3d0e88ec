/* Reads one input as a batch's jobs. The lines are the same however the bytes arrive, and each gets
 * either a job or a report: one line of JSON, with the job's id and the line's number. */
#include "cmd/batch/job.h"
#include "run/outcome.h"
#include "target.h"

#include <inttypes.h>

static void check_report(struct arena *arena, const struct line *line, json_t *object,
                         struct outcome *outcome)
{
    json_t *id = job_id(object);
    json_auto_t *made = job_report(arena, line->number, outcome);
    const char *text = job_report_line(arena, job_id_text(arena, line, object), made);
    assert(strchr(text, '\n') == text + strlen(text) - 1);
    json_auto_t *report = json_loads(text, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    assert(json_integer_value(json_object_get(report, "line")) == (json_int_t)line->number);
    assert(id ? json_equal(id, json_object_get(report, "id")) : !json_object_get(report, "id"));
}

static void check_job(struct arena *arena, const struct line *line)
{
    struct arguments shared = {0};
    struct outcome outcome = {0};
    struct job job;
    json_auto_t *object = job_parse(line, &outcome.error);
    bool accepted = object && job_read(arena, &shared, object, &job, &outcome.error);
    assert(job_outline(line).id_length <= line->length);
    check_error(accepted, &outcome.error);
    if (accepted) {
        assert((job.arguments.words.count > 0) != (job.arguments.values[OPTION_SHELL] != NULL));
        vec_each (override, &job.arguments.request.overrides)
            assert(override->key < KEY_COUNT && (override->text || key_get(override->key)->list));
        error_add(&outcome.error, false, "not run");
    }
    check_report(arena, line, object, &outcome);
}

/* Feeds the input in pieces of `piece` bytes, and returns what it was cut into. */
static struct buffer cut(struct arena *arena, const uint8_t *data, size_t size, size_t piece)
{
    struct buffer all = {0};
    AUTO_CLOSE int fd = file_holding("", 0);
    __attribute__((cleanup(lines_close))) struct lines lines = {.fd = fd};
    buffer_add(arena, &all, "", 0);
    for (size_t at = 0; !lines.ended;) {
        size_t length = size - at < piece ? size - at : piece;
        bool fed =
            pwrite(fd, data + at, length, (off_t)at) == (ssize_t)length && lines_fill(&lines);
        assert(fed);
        at += length;
        for (struct line line; lines_next(&lines, &line);) {
            buffer_format(arena, &all, "\n%" PRIu64 " ", line.number);
            buffer_add(arena, &all, line.text, line.length);
            if (piece == SIZE_MAX)
                check_job(arena, &line);
        }
    }
    return all;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer whole = cut(&arena, data, size, SIZE_MAX);
    struct buffer pieces = cut(&arena, data, size, 1 + size / 5);
    assert(whole.length == pieces.length && memcmp(whole.data, pieces.data, whole.length) == 0);
    return 0;
}
