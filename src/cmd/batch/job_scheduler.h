/* The parts of a batch's main process, which reads jobs, hands them to workers and writes their
 * reports. It trusts the workers. */
#pragma once

#include "cmd/batch/job_queue.h"
#include "cmd/batch/question_queue.h"
#include "cmd/batch/worker.h"

#include <stdio.h>

/* worker_pool.c: the workers, each of which runs one job at a time. */

struct worker_process {
    pid_t pid; /* 0 if there is none */
    int channel;
};

struct slot {
    struct worker_process workers[WORKER_KINDS];
    struct queued_job *job; /* NULL if the slot is free */
    enum worker_kind kind;  /* that has the job */
};

struct pool {
    const struct batch *batch;
    struct slot *slots;
    size_t running;
    enum worker_kind first; /* the kind that is sent each job first */
    int stop_signal;
    int file_store;          /* of kept files; -1 until a job needs it */
    struct scheduler *owner; /* which a new worker frees, since every launch copies its worker */
};

/* A job's report, in an arena of its own. */
struct job_result {
    struct arena arena;
    const char *text;
    struct reply reply;
    bool skipped;
    struct queued_job *job; /* which the receiver of the result settles */
};

/* Starts a worker for each slot. Set only `owner` first, and close the pool even on failure. */
bool pool_open(struct arena *arena, const struct batch *batch, struct pool *pool,
               struct error *error);

/* Gives the job to a free slot. Returns true if it ended at once, as no worker could start. */
bool pool_begin(struct pool *pool, struct queued_job *job, struct job_result *done);

/* The descriptor to poll for a slot's job, or -1. */
int pool_fd(const struct pool *pool, size_t index);

/* Call when that descriptor is readable. Returns whether the job has ended. */
bool pool_collect(struct pool *pool, size_t index, struct job_result *done);

/* Ends the running jobs as `cancelled`. They still have to be collected. */
void pool_stop(struct pool *pool, int signo);

/* The same for the jobs that a cancel line names. */
void pool_cancel(struct pool *pool, struct cancellation cancellation);

/* Kills what still runs, and waits for every worker. */
void pool_close(struct pool *pool);

/* The report of a job that no worker finished. Unless `skipped_for` is VERDICT_OK, the job is
 * reported as skipped. */
struct job_result pool_report(struct queued_job *job, struct outcome *outcome,
                              enum verdict skipped_for);

/* report_queue.c: reports that wait for their turn or their reader; while it is full, no job
 * starts. */

struct report_queue {
    int fd; /* -1 drops the reports */
    bool to_file;
    bool keep_order;
    struct job_result *ring;
    size_t size;
    uint64_t started; /* each counts reports from the start of the batch */
    uint64_t received;
    uint64_t sent;
    size_t offset; /* into the report that is being sent */
    size_t held_bytes;
};

struct report_queue report_queue_make(struct arena *arena, const struct batch *batch, int fd);

/* Whether there will be room for the report of the job with this sequence number. */
bool report_queue_has_room(const struct report_queue *queue, uint64_t sequence);

/* Takes ownership of the report's arena. */
void report_queue_put(struct report_queue *queue, const struct job_result *done);

/* Moves on to the next report that is held. Call it only when no more reports will come. */
void report_queue_skip_missing(struct report_queue *queue);

/* Whether there is something to write once `fd` has room. */
bool report_queue_is_ready(const struct report_queue *queue);

/* Writes once, without blocking. False leaves the cause in errno. */
bool report_queue_send(struct report_queue *queue);

/* Discards the queued reports, and all later ones. */
void report_queue_close(struct report_queue *queue);

/* resume_file.c: the reports of earlier runs, for --resume. Its syntax is checked, its verdicts
 * trusted. */

/* A zeroed one stands for a batch without --resume. */
struct resume_file {
    FILE *file;
    const char *name;
    json_t *ids; /* minus a finished job's result; once the input has the id, its line number */
};

/* Makes the file if it is missing, and locks it. Nothing in it is changed yet. */
bool resume_file_open(struct arena *arena, const struct batch *batch, const char *name,
                      struct resume_file *resume_file, struct error *error);

/* Reads the ids, and cuts off a last report that was only partly written. */
bool resume_file_load(struct resume_file *resume_file, struct error *error);

/* Notes a line's id, from job_key. A missing or repeated one is an error. If an earlier run
 * finished the job, this sets `*result`. */
bool resume_file_claim(struct resume_file *resume_file, const char *id, uint64_t line,
                       enum verdict *result, struct error *error);

bool resume_file_add(const struct resume_file *resume_file, const char *report, size_t length,
                     struct error *error);

void resume_file_close(struct resume_file *resume_file);

/* progress.c: counts of the verdicts, shown on standard error. */

enum {
    VERDICTS = VERDICT_FILE_SIZE + 1
};

struct progress {
    uint64_t verdicts[VERDICTS];
    uint64_t skipped;
    const uint64_t *resumed; /* shown as "N skipped" */
    uint64_t with_warnings;
    bool live;  /* a progress line is wanted */
    bool drawn; /* ...and is on the screen */
    nanos next_draw;
};

/* Draws the progress line if it is due. Returns when to call again. */
nanos progress_draw(struct progress *progress, size_t running);
void progress_erase(struct progress *progress);

/* "3 jobs: 2 ok, 1 timeout" */
const char *progress_text(struct arena *arena, const struct progress *progress);

/* job_scheduler.c: the poll loop over the input, the workers, the output and signals. */

struct scheduler {
    struct lines lines;
    struct job_queue queue;
    struct pool pool;
    struct resume_file resume_file;
    struct report_queue report_queue;
    struct progress progress;
    struct question_queue questions;
    int signals;
    bool to_terminal; /* the reports go to a terminal */
    bool resume_failed;
    bool has_cancelled_jobs; /* they may be anywhere in the queue, and need no slot */
    struct error error;      /* what made the batch fail, other than a signal */
};

/* Returns when the input has ended or the batch was stopped, and every report is out. */
void scheduler_run(struct arena *arena, struct scheduler *scheduler);
void scheduler_release(struct scheduler *scheduler);
