/* The jobs that a batch's main process has read and not yet started, and the results that `after`
 * and `group` depend on. A job depends only on earlier ones, so the first can always start once the
 * running jobs have ended. */
#pragma once

#include "cmd/batch/job.h"

#include <stdio.h>

struct resume_file;

/* Ids and group names are held as job_key spells them. A result is a shared JSON integer: negative
 * until the job has ended, and then its verdict, or the verdict that it was skipped for. */
struct queued_job {
    struct queued_job *next;
    uint64_t sequence; /* its position among the jobs that get a report */
    struct line line;
    bool cancelled;
    bool uses_files;
    bool repeated; /* an earlier run finished it, and it runs again for its kept files */
    /* Each may be NULL. */
    json_t *refusal; /* the message, if it cannot run */
    json_t *id;
    json_t *group;
    json_t *result;
    json_t *after;   /* from ids to results */
    json_t *kept;    /* the index of its kept files, filled when it ends; see job_files.h */
    json_t *sources; /* from the ids that its `files` names to their indexes */
    char text[];
};

/* A zeroed one needs job_queue_open. */
struct job_queue {
    struct queued_job *first;
    struct queued_job **end;
    size_t count;
    size_t bytes;
    uint64_t sequence;
    uint64_t resumed;      /* jobs that an earlier run finished, and that do not run again */
    json_t *results;       /* by id, of the latest line with that id */
    json_t *kept;          /* likewise, the indexes of kept files */
    json_t *failed_groups; /* the first failure of each; other groups take no memory */
    bool has_new_failure;  /* a queued job may have become one that will not run */
    /* Finished jobs of an earlier run, which run again if their kept files are needed. */
    json_t *repeatable;
    int saved_lines;
};

void job_queue_open(struct job_queue *queue);
void job_queue_close(struct job_queue *queue);

/* Whether to read another line. */
bool job_queue_has_room(const struct job_queue *queue);

/* What a cancel line names. The texts are NULL for any other line. */
struct cancellation {
    const char *id;
    const char *group;
};

/* Queues a line's job, unless an earlier run finished it. A cancel line is applied to the queued
 * jobs and returned. */
struct cancellation job_queue_add(struct arena *arena, struct job_queue *queue,
                                  struct resume_file *resume_file, const struct line *line);

bool cancellation_matches(struct cancellation cancellation, const struct queued_job *job);

struct readiness {
    bool waits;
    enum verdict skipped_for; /* VERDICT_OK if it is not to be skipped */
    const char *failed_job;   /* the id in `after` that it is skipped for; NULL for its group */
};

struct readiness job_queue_readiness(const struct job_queue *queue, const struct queued_job *job);

/* Unlinks the job that `link` points to, which the caller then owns. */
struct queued_job *job_queue_take(struct job_queue *queue, struct queued_job **link);

/* Records a job's result for those that depend on it, and frees the job. */
void job_queue_settle(struct job_queue *queue, struct queued_job *job, enum verdict result);

void queued_job_free(struct queued_job *job);
