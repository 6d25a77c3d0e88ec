/* Starts a background job; see detach.h. */
#include "cmd/session/detach.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "cmd/session/verb.h"
#include "cmd/verbs.h"
#include "run/report.h"
#include "run/supervisor.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COPY_BYTES = 64 << 10
};

/* If the log cannot be written, as on a full disk, the job goes on and that output is counted. */
static _Noreturn void copy_to_log(const struct job *job, int output)
{
    struct arena arena = {0};
    char bytes[COPY_BYTES];
    int64_t lost = 0;
    fields note = {0};
    for (ssize_t got; (got = read(output, bytes, sizeof bytes)) > 0;)
        lost += job_append_log(job, bytes, (size_t)got) ? 0 : got;
    fields_add_number(&arena, &note, "unwritten", lost);
    _exit(lost == 0 || job_add_fields(job, &note) ? 0 : EXIT_SBX_FAILED);
}

static bool redirect_outputs(int fd)
{
    return dup2(fd, STDOUT_FILENO) >= 0 && dup2(fd, STDERR_FILENO) >= 0;
}

/* Waits until the copier is ready, since a job without one would lose its output unnoticed. */
static bool start_copier(const struct job *job, int output, int nothing)
{
    int ends[2];
    int cause = ECHILD;
    if (!io_pipe(ends))
        return false;
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    pid_t copier = fork();
    if (copier == 0) {
        const int own[] = {job->record, job->log, output, writer};
        bool ready =
            redirect_outputs(nothing) && io_close_others(own, COUNT(own)) && chdir("/") == 0;
        cause = ready ? 0 : errno;
        if (!io_write_all(writer, &cause, sizeof cause) || !ready)
            _exit(EXIT_SBX_FAILED);
        io_close(&writer);
        copy_to_log(job, output);
    }
    io_close(&writer);
    if (copier < 0 || read(reader, &cause, sizeof cause) < 0)
        return false;
    errno = cause;
    return cause == 0;
}

/* Leaves the caller's terminal and streams: a script that reads the id would never see EOF. */
static bool enter_background(const struct job *job)
{
    int ends[2];
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing < 0 || setsid() < 0 || dup2(nothing, STDIN_FILENO) < 0 || !io_pipe(ends))
        return false;
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    return start_copier(job, reader, nothing) && redirect_outputs(writer);
}

pid_t detach_fork(const struct session *session, const strings *argv, struct detached *detached,
                  struct error *error)
{
    int ready[2] = {-1, -1};
    if (!job_create(session, argv, &detached->job, error))
        return -1;
    pid_t pid = io_pipe(ready) ? fork() : -1;
    detached->ready = io_take(&ready[pid == 0]);
    io_close(&ready[pid != 0]);
    if (pid < 0) {
        error_add(error, true, "cannot start the job's supervisor");
        job_remove(session, detached->job.id);
    }
    if (pid != 0) {
        job_release(&detached->job);
    } else if (!enter_background(&detached->job)) {
        say("cannot move the job to the background: %s", strerror(errno));
        _exit(EXIT_SBX_FAILED);
    }
    return pid;
}

/* The supervisor may be blocked opening a FIFO, so a signal that stops sbx is passed on to it. */
static bool has_started(int ready, pid_t supervisor, int signals)
{
    struct pollfd fds[] = {{.fd = ready, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
    while (!fds[0].revents && system_poll(fds, COUNT(fds), NEVER))
        for (int signo; (signo = system_next_signal(signals));)
            if (supervisor_stops_on(signo))
                kill(supervisor, signo);
    return read(ready, &(char){0}, 1) == 1;
}

int detach_await_start(const struct session *session, struct detached *detached, pid_t supervisor,
                       int signals, bool json)
{
    AUTO_JOB struct job job = NO_JOB;
    AUTO_CLOSE int ready = io_take(&detached->ready);
    const char *id = detached->job.id;
    struct error error = {0};
    struct log_part log;
    int status = 0;
    if (has_started(ready, supervisor, signals)) {
        if (json)
            session_print_json(session->arena, json_pack("{s:s}", "id", id));
        else
            puts(id);
        return verbs_finish();
    }
    if (job_find(session, id, &job, &error) && job_await_end(&job) &&
        job_read_log(session->arena, &job, 0, &log, &error))
        io_write_all(STDERR_FILENO, log.bytes.data, log.bytes.length);
    error_print(&error);
    job_remove(session, id);
    return waitpid(supervisor, &status, 0) > 0 && WIFEXITED(status) && WEXITSTATUS(status) != 0
               ? WEXITSTATUS(status)
               : EXIT_SBX_FAILED;
}

static void record(const struct job *job, const fields *more)
{
    if (!job_add_fields(job, more))
        say("warning: cannot write the record of the job %s: %s", job->id, strerror(errno));
}

void detach_note_start(struct detached *detached, pid_t command)
{
    AUTO_ARENA struct arena arena = {0};
    fields more = {0};
    fields_add_number(&arena, &more, "pid", command);
    record(&detached->job, &more);
    io_write_all(detached->ready, "", 1); /* fails only if the caller has gone */
    io_close(&detached->ready);
}

void detach_note_end(struct arena *arena, const struct detached *detached,
                     const struct outcome *outcome, int status)
{
    json_auto_t *report = report_json(arena, outcome);
    fields more = {0};
    fields_add_number(arena, &more, "status", status);
    fields_add(arena, &more, "report", json_line(arena, report));
    record(&detached->job, &more);
}
