/* The file of --resume: the reports of earlier runs of a batch, to which this one adds its own.
 * Runs in the front. It checks the file's form, and trusts its verdicts. */
#pragma once

#include "cmd/batch/batch.h"
#include "cmd/batch/lines.h"

#include <jansson.h>
#include <stdio.h>

/* A zeroed one stands for a batch without --resume. */
struct journal {
    FILE *file;
    const char *name;
    json_t *ids; /* true for a finished job; once the input has given the id, its line number */
};

/* Makes the file if it is missing, and locks it. Nothing in it is changed yet. */
bool journal_open(struct arena *arena, const struct batch *batch, const char *name,
                  struct journal *journal, struct error *error);

/* Its descriptor, or -1. */
int journal_fd(const struct journal *journal);

/* Reads the ids, and cuts off a last report that was only partly written. */
bool journal_load(struct journal *journal, struct error *error);

/* Whether a line's job has finished before. It is an error if the job cannot be told from others.
 */
bool journal_has(struct journal *journal, const struct line *line, struct error *error);

bool journal_add(const struct journal *journal, const char *report, size_t length,
                 struct error *error);

void journal_close(struct journal *journal);
