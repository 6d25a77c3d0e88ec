/* Reads one line as a job, and renders the job's report. Trusts nothing in the line's form; but its
 * author, like whoever types a flag, may widen the sandbox. */
#pragma once

#include "cmd/arguments.h"
#include "cmd/batch/line_reader.h"

#include <jansson.h>

struct job {
    /* The batch's, with the job's options in their place. The request is the job's alone. */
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

/* One line, with its newline. That of an error also says which line of the input it was. */
const char *job_report(struct arena *arena, json_t *id, uint64_t line, struct outcome *outcome);
