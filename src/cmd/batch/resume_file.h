/* The file of --resume: the reports of earlier runs of a batch, to which this one adds its own.
 * Runs in the front. It checks the file's form, and trusts its verdicts. */
#pragma once

#include "cmd/batch/batch.h"
#include "cmd/batch/line_reader.h"

#include <jansson.h>
#include <stdio.h>

/* A zeroed one stands for a batch without --resume. */
struct resume_file {
    FILE *file;
    const char *name;
    json_t *ids; /* true for a finished job; once the input has given the id, its line number */
};

/* Makes the file if it is missing, and locks it. Nothing in it is changed yet. */
bool resume_file_open(struct arena *arena, const struct batch *batch, const char *name,
                      struct resume_file *resume_file, struct error *error);

/* Its descriptor, or -1. */
int resume_file_fd(const struct resume_file *resume_file);

/* Reads the ids, and cuts off a last report that was only partly written. */
bool resume_file_load(struct resume_file *resume_file, struct error *error);

/* Whether a line's job has finished before. It is an error if the job cannot be told from others.
 */
bool resume_file_has(struct resume_file *resume_file, const struct line *line, struct error *error);

bool resume_file_add(const struct resume_file *resume_file, const char *report, size_t length,
                     struct error *error);

void resume_file_close(struct resume_file *resume_file);
