/* Splits a batch's input into lines (in the main process), parses a line as a job, and formats its
 * report. The syntax is not trusted, but a job's author may widen the sandbox, as a flag may. */
#pragma once

#include "cmd/arguments.h"

#include <jansson.h>

enum {
    MAX_LINE_BYTES = 16 << 20,
    /* Parsed, a value takes up to 80 times the bytes that it takes on the line. */
    MAX_CONTAINERS = 10000,
    MAX_VALUES = 250000
};

struct line {
    uint64_t number;
    const char *text; /* without a byte order mark or its ending */
    size_t length;
    bool too_long; /* then there is no text */
};

/* All but `fd` starts as zero. */
struct lines {
    int fd;
    bool ended;
    bool dropping; /* the rest of a line that is too long */
    uint64_t count;
    char *bytes;
    size_t start;   /* of the next line */
    size_t scanned; /* no newline lies between `start` and here */
    size_t end;
    size_t capacity;
};

/* Reads once. Call it when lines_next has nothing and `fd` is readable. False leaves errno. */
bool lines_fill(struct lines *lines);

/* The next whole line that is not blank, if there is one. It lasts until lines_fill. */
bool lines_next(struct lines *lines, struct line *line);

void lines_close(struct lines *lines);

struct job {
    /* The batch's arguments, overridden by the job's. `request` holds only the job's. */
    struct arguments arguments;
    json_t *input; /* each of these four may be NULL */
    json_t *files;
    json_t *keep;
    json_t *interactor;
    bool drops_output;
};

/* What one pass over a line shows, with no memory allocated. */
struct job_outline {
    const char *id; /* the value as the line spells it, or NULL */
    size_t id_length;
    size_t containers; /* objects and lists */
    size_t commas;
    bool affects_schedule; /* it may have a field, besides the id, that the main process reads */
};

struct job_outline job_outline(const struct line *line);

/* The line's object, which the caller releases, or NULL after an error. */
json_t *job_parse(const struct line *line, struct error *error);

/* A field, however its name is spelled, or NULL if it is absent or null. `object` may be NULL. */
json_t *job_field(json_t *object, const char *name);

/* The object's id, if it has one of a type that an id may be. `object` may be NULL. */
json_t *job_id(json_t *object);

/* A text that is equal for equal ids or group names. NULL unless it is a string or a number. */
const char *job_key(struct arena *arena, const json_t *id);

/* The id as JSON for a report, or NULL. A number keeps the digits that the line gave it. */
const char *job_id_text(struct arena *arena, const struct line *line, json_t *object);

/* The job points into `object`. */
bool job_read(struct arena *arena, const struct arguments *shared, json_t *object, struct job *job,
              struct error *error);

/* Reads the interactor of a job that has one. */
bool job_read_interactor(struct arena *arena, const struct arguments *shared, const struct job *job,
                         struct job *interactor, struct error *error);

/* An error's report also gives the input line number. */
json_t *job_report(struct arena *arena, uint64_t line, struct outcome *outcome);

/* The report as one line, with its newline. `id` is from job_id_text. */
const char *job_report_line(struct arena *arena, const char *id, const json_t *report);
