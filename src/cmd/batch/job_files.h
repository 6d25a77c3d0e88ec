/* A job's `files` and `keep`. Runs in a worker, and trusts nothing in the working directory once
 * the command has started.
 *
 * Kept files go to the store, a temporary file with no name that all workers share. A job's index
 * is a JSON object from each kept name to an array that kept_field indexes. */
#pragma once

#include "cmd/batch/job.h"

enum kept_field {
    KEPT_POSITION,
    KEPT_SIZE,
    KEPT_EXECUTABLE
};

struct placed_file {
    const char *name;
    bool is_kept;     /* its bytes are in the store, not in `contents` */
    int64_t position; /* in that file */
    int64_t size;
    bool executable;
};

struct job_files {
    int file_store;  /* the caller's; -1 for a job that neither keeps a file nor takes a kept one */
    json_t *sources; /* the caller's; from ids to indexes */
    json_t *kept;    /* the caller's; this job's index */

    bool has_own_directory;
    VEC(struct placed_file) placed;
    strings keep;
    int contents;
    int workdir;
    const char *command; /* as the job gave it, if the planner was given an absolute path instead */
};

#define JOB_FILES_NONE                                                                             \
    {                                                                                              \
        .file_store = -1, .contents = -1, .workdir = -1                                            \
    }

/* Checks the fields, and moves the contents out of the job's JSON. Close it even after an error. */
bool job_files_open(struct arena *arena, const struct job *job, struct job_files *files,
                    struct error *error);

/* Has a run with these options place and keep the files. */
void job_files_attach(struct arena *arena, struct job_files *files, const char *workdir,
                      struct run_options *options);

void job_files_close(struct job_files *files);

/* A new file in $TMPDIR or /var/tmp that has no name, or -1. */
int job_files_open_temporary(struct arena *arena);
