/* The files of background jobs; see job_files.h. */
#include "cmd/session/job_files.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path_directories.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    JOB_VERSION = 1,
    MAX_ID_DIGITS = 15,
    RING_START = sizeof(int64_t)
};

/* Returns 0 unless `id` has the form of a job's. */
static int64_t number_of(const char *id)
{
    size_t digits = id[0] == 'j' ? strspn(id + 1, "0123456789") : 0;
    return digits > 0 && digits <= MAX_ID_DIGITS && !id[1 + digits] ? strtoll(id + 1, NULL, 10) : 0;
}

static const char *file_of(const struct session *session, const char *id, const char *suffix)
{
    return text_format(session->arena, "jobs/%s%s", id, suffix);
}

static int by_number(const void *a, const void *b)
{
    int64_t difference = number_of(*(const char *const *)a) - number_of(*(const char *const *)b);
    return (difference > 0) - (difference < 0);
}

bool job_list(const struct session *session, strings *ids, struct error *error)
{
    AUTO_CLOSEDIR DIR *all = io_open_directory(session->directory, "jobs");
    for (const struct dirent *entry; all && (entry = io_next_entry(all));)
        if (number_of(entry->d_name))
            vec_push(session->arena, ids, text_copy(session->arena, entry->d_name));
    if (errno != 0 && errno != ENOENT)
        return fail_errno(error, "cannot read %s/jobs", session->path);
    if (ids->count > 0)
        qsort((void *)ids->items, ids->count, sizeof *ids->items, by_number);
    return true;
}

void job_release(struct job *job)
{
    io_close(&job->record);
    io_close(&job->log);
}

bool job_find(const struct session *session, const char *id, struct job *job, struct error *error)
{
    int at = session->directory;
    *job = (struct job){id, -1, -1};
    errno = ENOENT;
    if (number_of(id) &&
        (job->record = openat(at, file_of(session, id, ""), O_RDONLY | O_CLOEXEC)) >= 0 &&
        (job->log = openat(at, file_of(session, id, ".log"), O_RDONLY | O_CLOEXEC)) >= 0)
        return true;
    return errno == ENOENT
               ? fail(error, "the session has no job \"%s\"; `sbx session jobs %s` lists them", id,
                      session->name)
               : fail_errno(error, "cannot open the job %s in %s", id, session->path);
}

/* Errors are ignored: closing the session removes whatever is left. */
void job_remove(const struct session *session, const char *id)
{
    unlinkat(session->directory, file_of(session, id, ".log"), 0);
    unlinkat(session->directory, file_of(session, id, ""), 0);
}

bool job_is_running(const struct job *job)
{
    return flock(job->record, LOCK_SH | LOCK_NB) < 0;
}

bool job_await_end(const struct job *job)
{
    return flock(job->record, LOCK_SH) == 0;
}

struct ended_job {
    const char *id;
    nanos ended_at;
};

static int latest_first(const void *a, const void *b)
{
    nanos difference =
        ((const struct ended_job *)b)->ended_at - ((const struct ended_job *)a)->ended_at;
    return (difference > 0) - (difference < 0);
}

static void remove_old_jobs(const struct session *session, const strings *ids)
{
    VEC(struct ended_job) ended = {0};
    vec_each (id, ids) {
        AUTO_JOB struct job job = NO_JOB;
        struct stat status;
        if (job_find(session, *id, &job, &(struct error){0}) && !job_is_running(&job) &&
            fstat(job.record, &status) == 0)
            vec_push(session->arena, &ended,
                     (struct ended_job){*id, clock_from_timespec(status.st_mtim)});
    }
    if (ended.count > KEPT_JOBS)
        qsort(ended.items, ended.count, sizeof *ended.items, latest_first);
    for (size_t i = KEPT_JOBS; i < ended.count; i++)
        job_remove(session, ended.items[i].id);
}

bool job_add_fields(const struct job *job, const fields *more)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer bytes = {0};
    fields_encode(&arena, more, &bytes);
    return io_write_all(job->record, bytes.data, bytes.length);
}

bool job_create(const struct session *session, const strings *argv, struct job *job,
                struct error *error)
{
    AUTO_UMASK mode_t mask = path_own_umask();
    struct arena *arena = session->arena;
    strings ids = {0};
    fields record = {0};
    if (mkdirat(session->directory, "jobs", S_IRWXU) < 0 && errno != EEXIST)
        return fail_errno(error, "cannot make %s/jobs", session->path);
    if (!job_list(session, &ids, error))
        return false;
    long long number = ids.count > 0 ? number_of(ids.items[ids.count - 1]) : 0;
    do {
        job->id = text_format(arena, "j%lld", ++number);
        job->record =
            session_open_file(session, file_of(session, job->id, ""), O_WRONLY | O_APPEND | O_EXCL);
    } while (job->record < 0 && errno == EEXIST);
    fields_add_number(arena, &record, "version", JOB_VERSION);
    fields_add_all(arena, &record, "argument", argv);
    if (job->record >= 0 && flock(job->record, LOCK_EX) == 0 && job_add_fields(job, &record) &&
        (job->log = session_open_file(session, file_of(session, job->id, ".log"),
                                      O_RDWR | O_TRUNC)) >= 0) {
        remove_old_jobs(session, &ids);
        return true;
    }
    error_add(error, true, "cannot make a job's files in %s/jobs", session->path);
    if (job->record >= 0)
        job_remove(session, job->id);
    return false;
}

bool job_read_record(struct arena *arena, const struct job *job, fields *record,
                     struct error *error)
{
    struct buffer bytes = {0};
    if (lseek(job->record, 0, SEEK_SET) < 0 || !io_read_all(arena, job->record, SIZE_MAX, &bytes))
        return fail_errno(error, "cannot read the record of the job %s", job->id);
    /* The last field may be half written. */
    while (bytes.length > 0 && bytes.data[bytes.length - 1])
        bytes.length--;
    return (fields_decode(arena, bytes.data, bytes.length, record) &&
            fields_number(record, "version", 0) == JOB_VERSION) ||
           fail(error, "the record of the job %s is damaged, or a newer sbx wrote it", job->id);
}

/* Takes the log's lock, and reads how many bytes were ever written. An empty file means none. */
static bool lock_log(int log, int operation, int64_t *total)
{
    *total = 0;
    if (flock(log, operation) < 0 || pread(log, total, sizeof *total, 0) < 0)
        return false;
    if (*total >= 0 && *total <= INT64_MAX / 2)
        return true;
    *total = 0;
    errno = EIO; /* the file is damaged */
    return false;
}

/* Copies bytes to or from the ring, at an offset that counts all bytes ever written. */
static bool copy_ring(int log, int64_t offset, const char *from, char *to, int64_t length)
{
    for (int64_t done = 0; done < length;) {
        int64_t at = (offset + done) % JOB_LOG_BYTES;
        size_t size = (size_t)smaller(length - done, JOB_LOG_BYTES - at);
        errno = EIO; /* for a file that is too short */
        ssize_t copied = from ? pwrite(log, from + done, size, RING_START + at)
                              : pread(log, to + done, size, RING_START + at);
        if (copied <= 0)
            return false;
        done += copied;
    }
    return true;
}

bool job_append_log(const struct job *job, const char *bytes, size_t length)
{
    int64_t total = 0;
    bool written = lock_log(job->log, LOCK_EX, &total) &&
                   copy_ring(job->log, total, bytes, NULL, (int64_t)length);
    total += (int64_t)length;
    written = written && pwrite(job->log, &total, sizeof total, 0) == sizeof total;
    return flock(job->log, LOCK_UN) == 0 && written;
}

bool job_read_log(struct arena *arena, const struct job *job, int64_t offset, struct log_part *part,
                  struct error *error)
{
    int64_t total = 0;
    bool locked = lock_log(job->log, LOCK_SH, &total);
    int64_t start = smaller(larger(offset, total - JOB_LOG_BYTES), total);
    size_t length = (size_t)(total - start);
    *part = (struct log_part){
        {arena_alloc(arena, length + 1, 1), length, 0}, larger(start - offset, 0), total};
    bool copied = locked && copy_ring(job->log, start, NULL, part->bytes.data, total - start);
    return (flock(job->log, LOCK_UN) == 0 && copied) ||
           fail_errno(error, "cannot read the log of the job %s", job->id);
}
