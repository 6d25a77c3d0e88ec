/* Starts a batch's workers, sends them jobs and collects their reports; see job_scheduler.h. */
#include "cmd/batch/job_scheduler.h"

#include "base/io.h"
#include "base/json.h"
#include "cmd/batch/job_files.h"
#include "run/report.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Closes every channel, which tells an idle worker to end, and frees every job. */
static void close_channels(struct pool *pool)
{
    io_close(&pool->file_store);
    for (size_t i = 0; i < pool->batch->slots; i++) {
        queued_job_free(pool->slots[i].job);
        pool->slots[i].job = NULL;
        for (enum worker_kind kind = 0; kind < WORKER_KINDS; kind++)
            if (pool->slots[i].workers[kind].pid)
                io_close(&pool->slots[i].workers[kind].channel);
    }
}

static bool start_worker(struct pool *pool, size_t index, enum worker_kind kind,
                         struct error *error)
{
    int ends[2];
    if (!io_channel(ends))
        return fail_errno(error, "cannot make a channel to a worker; try a lower -j");
    AUTO_CLOSE int near = ends[0];
    AUTO_CLOSE int far = ends[1];
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid < 0)
        return fail_errno(error, "cannot start a worker; try a lower -j");
    if (pid == 0) {
        io_close(&near);
        close_channels(pool);
        scheduler_release(pool->owner);
        vec_each (fd, &pool->batch->parent_fds)
            if (*fd > STDERR_FILENO)
                io_close(fd);
        worker_main(pool->batch, index, kind, parent, far);
    }
    pool->slots[index].workers[kind] = (struct worker_process){pid, io_take(&near)};
    return true;
}

static void reap_worker(struct worker_process *worker)
{
    io_close(&worker->channel);
    waitpid(worker->pid, NULL, 0);
    worker->pid = 0;
}

bool pool_open(struct arena *arena, const struct batch *batch, struct pool *pool,
               struct error *error)
{
    pool->batch = batch;
    pool->file_store = -1;
    pool->slots = arena_alloc(arena, batch->slots, sizeof *pool->slots);
    pool->first = worker_can_share_netns(&batch->policy) ? WORKER_OFFLINE : WORKER_PLAIN;
    for (size_t i = 0; i < batch->slots; i++)
        if (!start_worker(pool, i, pool->first, error))
            return false;
    return true;
}

struct job_result pool_report(struct queued_job *job, struct outcome *outcome,
                              enum verdict skipped_for)
{
    struct job_result done = {.job = job, .skipped = skipped_for != VERDICT_OK};
    struct error ignored = {0};
    json_auto_t *object = job_parse(&job->line, &ignored);
    if (outcome->stop_signal)
        outcome_judge(&done.arena, outcome);
    json_auto_t *report = job_report(&done.arena, job->line.number, outcome);
    if (done.skipped) {
        json_object_set_new(report, "verdict", json_string("skipped"));
        json_object_set_new(report, "skipped_for", json_string(report_verdict_name(skipped_for)));
    }
    done.text = job_report_line(&done.arena, job_id_text(&done.arena, &job->line, object), report);
    done.reply = (struct reply){.verdict = outcome->verdict,
                                .result = done.skipped ? skipped_for : outcome->verdict,
                                .length = strlen(done.text)};
    return done;
}

static bool free_slot(struct pool *pool, struct slot *slot)
{
    slot->job = NULL;
    pool->running--;
    return true;
}

static bool report_unfinished(struct pool *pool, struct slot *slot, struct outcome *outcome,
                              struct job_result *done)
{
    if (slot->job->cancelled)
        *outcome = (struct outcome){.verdict = VERDICT_CANCELLED, .message = CANCELLED_BY_LINE};
    else
        outcome->stop_signal = pool->stop_signal;
    *done = pool_report(slot->job, outcome, VERDICT_OK);
    return free_slot(pool, slot);
}

static bool open_store(struct arena *arena, struct pool *pool, struct error *error)
{
    return pool->file_store >= 0 || (pool->file_store = job_files_open_temporary(arena)) >= 0 ||
           fail_errno(error, "keep: cannot make a temporary file; check TMPDIR");
}

/* A worker that has declined all work leaves that answer before the end of its channel. */
static bool died_idle(const struct worker_process *worker)
{
    return worker->pid && recv(worker->channel, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
}

/* Returns true if the job ended without being sent, and then fills in `done`. */
static bool send_job(struct pool *pool, size_t index, enum worker_kind kind,
                     struct job_result *done)
{
    AUTO_ARENA struct arena arena = {0};
    struct slot *slot = &pool->slots[index];
    const struct queued_job *job = slot->job;
    struct worker_process *worker = &slot->workers[kind];
    struct outcome outcome = {0};
    if (died_idle(worker))
        reap_worker(worker);
    if (pool->stop_signal || job->cancelled ||
        (job->uses_files && !open_store(&arena, pool, &outcome.error)) ||
        (!worker->pid && !start_worker(pool, index, kind, &outcome.error)))
        return report_unfinished(pool, slot, &outcome, done);
    const char *sources = job->sources ? json_line(&arena, job->sources) : "";
    struct request_header header = {job->line.number, job->line.length, strlen(sources)};
    slot->kind = kind;
    /* Ignore a failed send: pool_collect will see the end of the channel. */
    if (io_send(worker->channel, &header, sizeof header, &pool->file_store, job->uses_files) &&
        io_send(worker->channel, job->line.text, header.length, NULL, 0))
        io_send(worker->channel, sources, header.sources_length, NULL, 0);
    return false;
}

bool pool_begin(struct pool *pool, struct queued_job *job, struct job_result *done)
{
    size_t index = 0;
    while (pool->slots[index].job)
        index++;
    pool->slots[index].job = job;
    pool->running++;
    return send_job(pool, index, pool->first, done);
}

int pool_fd(const struct pool *pool, size_t index)
{
    const struct slot *slot = &pool->slots[index];
    return slot->job ? slot->workers[slot->kind].channel : -1;
}

static bool receive(int channel, struct job_result *done)
{
    struct reply *reply = &done->reply;
    if (!io_receive(channel, reply, sizeof *reply, NULL, 0))
        return false;
    char *text = arena_alloc(&done->arena, reply->length + reply->kept_length, 1);
    done->text = text;
    if (!io_receive(channel, text, reply->length + reply->kept_length, NULL, 0))
        return false;
    json_auto_t *kept =
        reply->kept_length ? json_loadb(text + reply->length, reply->kept_length, 0, NULL) : NULL;
    json_object_update(done->job->kept, kept);
    return true;
}

bool pool_collect(struct pool *pool, size_t index, struct job_result *done)
{
    struct slot *slot = &pool->slots[index];
    struct worker_process *worker = &slot->workers[slot->kind];
    *done = (struct job_result){.job = slot->job};
    bool received = receive(worker->channel, done);
    bool unsupported = received && done->reply.answer == ANSWER_UNSUPPORTED;
    if (unsupported)
        pool->first = WORKER_PLAIN;
    if (!received)
        kill(worker->pid, SIGKILL);
    /* The signal for a cancel line may have come too late, and would cancel the next job. */
    if (!received || unsupported || slot->job->cancelled)
        reap_worker(worker);
    if (received && done->reply.answer == ANSWER_REPORT)
        return free_slot(pool, slot);
    arena_release(&done->arena);
    if (received)
        return send_job(pool, index, WORKER_PLAIN, done);

    struct outcome outcome = {0};
    error_add(&outcome.error, false, "the worker that had this job was killed");
    return report_unfinished(pool, slot, &outcome, done);
}

void pool_cancel(struct pool *pool, struct cancellation cancellation)
{
    for (struct slot *slot = pool->slots; slot < pool->slots + pool->batch->slots; slot++)
        if (slot->job && !slot->job->cancelled && cancellation_matches(cancellation, slot->job)) {
            slot->job->cancelled = true;
            io_send(slot->workers[slot->kind].channel, "", 1, NULL, 0);
            kill(slot->workers[slot->kind].pid, SIGTERM);
        }
}

static void signal_running(const struct pool *pool, int signo)
{
    for (size_t i = 0; i < pool->batch->slots; i++)
        if (pool->slots[i].job)
            kill(pool->slots[i].workers[pool->slots[i].kind].pid, signo);
}

void pool_stop(struct pool *pool, int signo)
{
    if (!pool->stop_signal)
        pool->stop_signal = signo;
    signal_running(pool, signo);
}

void pool_close(struct pool *pool)
{
    signal_running(pool, SIGKILL);
    close_channels(pool);
    for (size_t i = 0; i < pool->batch->slots; i++)
        for (enum worker_kind kind = 0; kind < WORKER_KINDS; kind++)
            if (pool->slots[i].workers[kind].pid)
                reap_worker(&pool->slots[i].workers[kind]);
}
