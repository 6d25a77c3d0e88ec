/* Splits a batch's input into lines (in the main process), parses a line as a job, and formats its
 * report. The syntax is not trusted, but a job's author may widen the sandbox, as a flag may. */
#pragma once

#include "cmd/arguments.h"

#include <jansson.h>

enum {
    MAX_LINE_BYTES = 16 << 20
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
    json_t *input;
    bool drops_output;
};

/* The line's object, which the caller releases, or NULL after an error. */
json_t *job_parse(const struct line *line, struct error *error);

/* The object's id, if it has one of a type that an id may be. `object` may be NULL. */
json_t *job_id(json_t *object);

/* The job points into `object`. */
bool job_read(struct arena *arena, const struct arguments *shared, json_t *object, struct job *job,
              struct error *error);

/* The report as one line, with its newline. An error's report also gives the input line number. */
const char *job_report(struct arena *arena, json_t *id, uint64_t line, struct outcome *outcome);
