/* The state of a batch worker and of the job that it has taken. */
#pragma once

#include "base/json.h"
#include "cmd/batch/interactor.h"
#include "cmd/batch/job_files.h"
#include "cmd/batch/worker.h"
#include "cmd/batch/worker_setup.h"
#include "run/fifo.h"
#include "run/report.h"
#include "run/run.h"
#include "run/warm_sandbox.h"

struct worker {
    struct arena arena;
    const struct batch *batch;
    enum worker_kind kind;
    int channel;
    bool warms;
    struct warm_sandbox warm;
    struct runner runner;
    bool printed_notices;
    struct root_template root_template;
    struct arena system_view_arena;
    nanos stale_at;                    /* when root_template and the system view are rebuilt */
    struct empty_network network;      /* of an offline worker */
    bool network_failed;               /* `network` was used, and could not be replaced */
    bool needs_trim;                   /* it has freed much memory since the last trim */
    struct policy_layers layers;       /* the batch's, and this slot's core */
    const struct policy *batch_policy; /* with its patterns as matched when the worker began */
};

/* A job's command, or its interactor. */
struct job_side {
    struct job job;
    const struct policy *policy;
    struct job_files files;
    struct run_options options;
    struct fifo_wait report_wait;
};

/* The job that a worker has taken. */
struct job_run {
    struct arena arena;
    struct worker *worker;
    uint64_t line;
    const char *id;
    struct job_side sides[SIDES]; /* the interactor's policy is NULL if there is none */
    struct report_file copy;      /* where the job itself asks for its report */
    int file_store;
    json_t *sources;
    json_t *kept;
    struct reply reply;
};

/* worker.c */
void worker_prepare_to_launch(struct worker *worker);

/* job_policy.c */
void job_policy_add_writable_dirs(struct arena *arena, const struct policy *policy,
                                  struct policy_layers *layers);
const struct policy *job_policy_stack(struct arena *arena, const struct worker *worker,
                                      const struct policy_request *request, const char *private_dir,
                                      struct error *error);
/* The policy of a job that sets no key, and of a warm sandbox. */
const struct policy *job_policy_of_batch(struct arena *arena, const struct worker *worker,
                                         struct error *error);
/* Reads the command and any interactor, and chooses the policy of each. */
bool job_read_sides(struct job_run *run, json_t *object, struct error *error);

/* job_execute.c. Returns the report. Nothing runs if `outcome` already has an error. */
json_t *job_execute(struct job_run *run, struct outcome *outcome);
