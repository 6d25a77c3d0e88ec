/* The files of a session's background jobs, in the "jobs" directory of session_dir.h:
 *   ID      a list of fields: the version and the command, then "pid" once the command has started,
 *           then "status" and "report". It is locked with flock(2) while the job runs.
 *   ID.log  the number of bytes ever written, then a ring buffer with the last JOB_LOG_BYTES
 * Both exist before the job starts, so a job never adds a name to a session that is being removed.
 * Runs outside the sandbox. An id is "j" and a number, so it cannot be taken for a process id. */
#pragma once

#include "cmd/session/session_dir.h"

enum {
    JOB_LOG_BYTES = 4 << 20,
    KEPT_JOBS = 64 /* of those that have ended */
};

struct job {
    const char *id;
    int record;
    int log;
};

void job_release(struct job *job);

#define NO_JOB                                                                                     \
    {                                                                                              \
        .record = -1, .log = -1                                                                    \
    }
#define AUTO_JOB __attribute__((cleanup(job_release)))

/* Makes the files of a new job, which counts as running until every copy of `record` is closed.
 * Removes the jobs that ended first, beyond KEPT_JOBS. */
bool job_create(const struct session *session, const strings *argv, struct job *job,
                struct error *error);
bool job_find(const struct session *session, const char *id, struct job *job, struct error *error);
void job_remove(const struct session *session, const char *id);

/* The ids, in the order in which the jobs were started. */
bool job_list(const struct session *session, strings *ids, struct error *error);

/* These two are for a job from job_find. The second sets errno on failure. */
bool job_is_running(const struct job *job);
bool job_await_end(const struct job *job);

/* Both set errno on failure. `length` is at most JOB_LOG_BYTES. */
bool job_add_fields(const struct job *job, const fields *more);
bool job_append_log(const struct job *job, const char *bytes, size_t length);

bool job_read_record(struct arena *arena, const struct job *job, fields *record,
                     struct error *error);

struct log_part {
    struct buffer bytes;
    int64_t dropped; /* the bytes before these that were asked for, but have been overwritten */
    int64_t end;     /* the offset to read from next */
};

/* Reads the log from `offset`, which counts all bytes ever written. */
bool job_read_log(struct arena *arena, const struct job *job, int64_t offset, struct log_part *part,
                  struct error *error);
