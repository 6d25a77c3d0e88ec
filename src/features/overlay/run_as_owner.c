/* Runs a job in a child that can open all the caller's files. A command can leave files that their
 * owner may not open, and chmod would change both what a running sandbox sees and what is
 * applied. */
#include "features/overlay/internal.h"

#include <stdint.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* Written after the result; it is missing if the child was killed. */
struct job_status {
    struct error error;
    size_t length;
    bool succeeded;
};

static _Noreturn void run_job(struct arena *arena, owner_job *job, const void *context, int out)
{
    struct buffer result = {0};
    struct job_status last;
    memset(&last, 0, sizeof last);
    last.succeeded = job(arena, context, &result, &last.error);
    last.length = result.length;
    _exit(!io_write_all(out, result.data, result.length) || !io_write_all(out, &last, sizeof last));
}

bool owner_run(struct arena *arena, owner_job *job, const void *context, struct buffer *result,
               struct error *error)
{
    int ends[2];
    *result = (struct buffer){0};
    if (!io_pipe(ends))
        return fail_errno(error, "cannot make a pipe");
    AUTO_CLOSE int in = ends[0];
    AUTO_CLOSE int out = ends[1];
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        return fail_errno(error, "cannot start a process to read the files");
    if (child == 0) {
        io_close(&in);
        umask(0);
        if (platform_become_owner(parent))
            run_job(arena, job, context, out);
        _exit(1);
    }
    io_close(&out);
    struct buffer output = {0};
    struct job_status last = {.length = SIZE_MAX};
    if (io_read_all(arena, in, SIZE_MAX, &output) && output.length >= sizeof last) {
        output.length -= sizeof last;
        memcpy(&last, output.data + output.length, sizeof last);
    }
    io_close(&in);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    if (last.length != output.length)
        return fail(error, "the process that worked on the files was killed");
    *result = output;
    return last.succeeded || fail_with(error, NULL, &last.error);
}

bool owner_count(owner_job *job, const void *context, int64_t *count, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer result;
    bool succeeded = owner_run(&arena, job, context, &result, error);
    *count = 0;
    if (result.length == sizeof *count)
        memcpy(count, result.data, sizeof *count);
    return succeeded;
}
