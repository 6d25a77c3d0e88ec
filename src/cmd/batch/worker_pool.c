/* Starts a batch's workers, sends them jobs and collects their reports; see job_scheduler.h. */
#include "cmd/batch/job_scheduler.h"

#include "base/io.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Closes every channel, which tells an idle worker to end, and frees every line. */
static void close_channels(struct pool *pool)
{
    for (size_t i = 0; i < pool->batch->slots; i++) {
        arena_release(&pool->slots[i].arena);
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
    pool->slots = arena_alloc(arena, batch->slots, sizeof *pool->slots);
    pool->first = worker_can_share_netns(&batch->policy) ? WORKER_OFFLINE : WORKER_PLAIN;
    for (size_t i = 0; i < batch->slots; i++)
        if (!start_worker(pool, i, pool->first, error))
            return false;
    return true;
}

struct job_result pool_report(const struct line *line, uint64_t sequence, struct outcome *outcome)
{
    struct job_result done = {.sequence = sequence};
    struct error ignored = {0};
    json_auto_t *object = job_parse(line, &ignored);
    if (outcome->stop_signal)
        outcome_judge(&done.arena, outcome);
    done.text = job_report(&done.arena, job_id(object), line->number, outcome);
    done.reply = (struct reply){.verdict = outcome->verdict, .length = strlen(done.text)};
    return done;
}

static bool free_slot(struct pool *pool, struct slot *slot)
{
    arena_release(&slot->arena);
    slot->busy = false;
    pool->running--;
    return true;
}

/* Returns true if the job ended without being sent, and then fills in `done`. */
static bool send_job(struct pool *pool, size_t index, enum worker_kind kind,
                     struct job_result *done)
{
    struct slot *slot = &pool->slots[index];
    struct worker_process *worker = &slot->workers[kind];
    struct outcome outcome = {.stop_signal = pool->stop_signal};
    if (pool->stop_signal || (!worker->pid && !start_worker(pool, index, kind, &outcome.error))) {
        *done = pool_report(&slot->line, slot->sequence, &outcome);
        return free_slot(pool, slot);
    }
    /* Ignore a failed send: pool_collect will see the end of the channel. */
    struct request_header request_header = {slot->line.number, slot->line.length};
    slot->kind = kind;
    if (io_send(worker->channel, &request_header, sizeof request_header, NULL, 0))
        io_send(worker->channel, slot->line.text, request_header.length, NULL, 0);
    return false;
}

bool pool_begin(struct pool *pool, const struct line *line, uint64_t sequence,
                struct job_result *done)
{
    size_t index = 0;
    while (pool->slots[index].busy)
        index++;
    struct slot *slot = &pool->slots[index];
    slot->busy = true;
    slot->sequence = sequence;
    slot->line = *line;
    slot->line.text = memcpy(arena_alloc(&slot->arena, line->length, 1), line->text, line->length);
    pool->running++;
    return send_job(pool, index, pool->first, done);
}

int pool_fd(const struct pool *pool, size_t index)
{
    const struct slot *slot = &pool->slots[index];
    return slot->busy ? slot->workers[slot->kind].channel : -1;
}

static bool receive(int channel, struct job_result *done)
{
    if (!io_receive(channel, &done->reply, sizeof done->reply, NULL, 0))
        return false;
    char *text = arena_alloc(&done->arena, done->reply.length, 1);
    done->text = text;
    return io_receive(channel, text, done->reply.length, NULL, 0);
}

bool pool_collect(struct pool *pool, size_t index, struct job_result *done)
{
    struct slot *slot = &pool->slots[index];
    struct worker_process *worker = &slot->workers[slot->kind];
    *done = (struct job_result){.sequence = slot->sequence};
    bool received = receive(worker->channel, done);
    if (received && done->reply.answer == ANSWER_REPORT)
        return free_slot(pool, slot);
    arena_release(&done->arena);
    if (received && done->reply.answer == ANSWER_UNSUPPORTED) {
        pool->first = WORKER_PLAIN;
        reap_worker(worker);
    }
    if (received)
        return send_job(pool, index, WORKER_PLAIN, done);

    struct outcome outcome = {.stop_signal = pool->stop_signal};
    error_add(&outcome.error, false, "the worker that had this job was killed");
    kill(worker->pid, SIGKILL);
    reap_worker(worker);
    *done = pool_report(&slot->line, slot->sequence, &outcome);
    return free_slot(pool, slot);
}

static void signal_running(const struct pool *pool, int signo)
{
    for (size_t i = 0; i < pool->batch->slots; i++)
        if (pool->slots[i].busy)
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
