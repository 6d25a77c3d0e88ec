/* The front's side of its workers. A place holds one job at a time. Runs in the front, and trusts
 * the workers. */
#pragma once

#include "cmd/batch/line_reader.h"
#include "cmd/batch/worker.h"

struct hired {
    pid_t pid; /* 0 if there is none */
    int channel;
};

struct place {
    struct hired workers[WORKER_KINDS];
    bool busy;
    /* While it is busy: */
    enum worker_kind kind;
    struct arena arena;
    struct line line;
    uint64_t turn; /* how many reports are owed before this one, in input order */
};

struct pool {
    const struct batch *batch;
    struct place *places;
    size_t running;
    enum worker_kind first; /* that is offered each job */
    int stop_signal;
    /* Called in a new worker, to free what the front holds: every launch copies its worker. */
    void (*forget)(void *front);
    void *front;
};

/* A job's report, in an arena of its own. */
struct finished {
    struct arena arena;
    const char *text;
    size_t length;
    enum verdict verdict;
    bool has_warnings;
    uint64_t turn;
};

/* Starts a worker for each place. Only `forget` and `front` are set beforehand. The pool must be
 * closed even after a failure. */
bool pool_open(struct arena *arena, const struct batch *batch, struct pool *pool,
               struct error *error);

/* Gives the line to a free place. Returns true if it ended at once, since no worker could start. */
bool pool_begin(struct pool *pool, const struct line *line, uint64_t turn, struct finished *done);

/* What to wait on for a place's job, or -1. */
int pool_fd(const struct pool *pool, size_t index);

/* Once that is readable. Returns whether the job has ended. */
bool pool_collect(struct pool *pool, size_t index, struct finished *done);

/* Ends the running jobs as `cancelled`. They still have to be collected. */
void pool_stop(struct pool *pool, int signo);

/* Kills what still runs, and waits for every worker. */
void pool_close(struct pool *pool);

/* The report of a line that no worker has run to an end. */
struct finished pool_report(const struct line *line, uint64_t turn, struct outcome *outcome);
