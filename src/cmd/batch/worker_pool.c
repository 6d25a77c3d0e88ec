/* The front's side of its workers; see worker_pool.h. */
#include "cmd/batch/scheduler.h"

#include "base/io.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Closes every channel, which tells an idle worker to end, and frees every line. */
static void let_go(struct pool *pool)
{
    for (size_t i = 0; i < pool->batch->places; i++) {
        arena_release(&pool->places[i].arena);
        for (enum worker_kind kind = 0; kind < WORKER_KINDS; kind++)
            if (pool->places[i].workers[kind].pid)
                io_close(&pool->places[i].workers[kind].channel);
    }
}

static bool hire(struct pool *pool, size_t index, enum worker_kind kind, struct error *error)
{
    int ends[2];
    if (!io_channel(ends))
        return fail_errno(error, "cannot make a channel to a worker; try a lower -j");
    AUTO_CLOSE int near = ends[0];
    AUTO_CLOSE int far = ends[1];
    pid_t front = getpid();
    pid_t pid = fork();
    if (pid < 0)
        return fail_errno(error, "cannot start a worker; try a lower -j");
    if (pid == 0) {
        io_close(&near);
        let_go(pool);
        dispatch_release(pool->owner);
        vec_each (fd, &pool->batch->front_fds)
            if (*fd > STDERR_FILENO)
                io_close(fd);
        worker_main(pool->batch, index, kind, front, far);
    }
    pool->places[index].workers[kind] = (struct hired){pid, io_take(&near)};
    return true;
}

static void dismiss(struct hired *worker)
{
    io_close(&worker->channel);
    waitpid(worker->pid, NULL, 0);
    worker->pid = 0;
}

bool pool_open(struct arena *arena, const struct batch *batch, struct pool *pool,
               struct error *error)
{
    pool->batch = batch;
    pool->places = arena_alloc(arena, batch->places, sizeof *pool->places);
    pool->first = worker_can_share_netns(&batch->policy) ? WORKER_OFFLINE : WORKER_PLAIN;
    for (size_t i = 0; i < batch->places; i++)
        if (!hire(pool, i, pool->first, error))
            return false;
    return true;
}

struct finished pool_report(const struct line *line, uint64_t turn, struct outcome *outcome)
{
    struct finished done = {.turn = turn};
    struct error ignored = {0};
    json_auto_t *object = job_parse(line, &ignored);
    if (outcome->stop_signal)
        outcome_judge(&done.arena, outcome);
    done.text = job_report(&done.arena, job_id(object), line->number, outcome);
    done.reply = (struct reply){.verdict = outcome->verdict, .length = strlen(done.text)};
    return done;
}

static bool vacate(struct pool *pool, struct place *place)
{
    arena_release(&place->arena);
    place->busy = false;
    pool->running--;
    return true;
}

/* Returns true if the job has ended instead. */
static bool offer(struct pool *pool, size_t index, enum worker_kind kind, struct finished *done)
{
    struct place *place = &pool->places[index];
    struct hired *worker = &place->workers[kind];
    struct outcome outcome = {.stop_signal = pool->stop_signal};
    if (pool->stop_signal || (!worker->pid && !hire(pool, index, kind, &outcome.error))) {
        *done = pool_report(&place->line, place->turn, &outcome);
        return vacate(pool, place);
    }
    /* If the worker has gone, the end of the channel says so next. */
    struct order order = {place->line.number, place->line.length};
    place->kind = kind;
    if (io_send(worker->channel, &order, sizeof order, NULL, 0))
        io_send(worker->channel, place->line.text, order.length, NULL, 0);
    return false;
}

bool pool_begin(struct pool *pool, const struct line *line, uint64_t turn, struct finished *done)
{
    size_t index = 0;
    while (pool->places[index].busy)
        index++;
    struct place *place = &pool->places[index];
    place->busy = true;
    place->turn = turn;
    place->line = *line;
    place->line.text =
        memcpy(arena_alloc(&place->arena, line->length, 1), line->text, line->length);
    pool->running++;
    return offer(pool, index, pool->first, done);
}

int pool_fd(const struct pool *pool, size_t index)
{
    const struct place *place = &pool->places[index];
    return place->busy ? place->workers[place->kind].channel : -1;
}

static bool receive(int channel, struct finished *done)
{
    if (!io_receive(channel, &done->reply, sizeof done->reply, NULL, 0))
        return false;
    char *text = arena_alloc(&done->arena, done->reply.length, 1);
    done->text = text;
    return io_receive(channel, text, done->reply.length, NULL, 0);
}

bool pool_collect(struct pool *pool, size_t index, struct finished *done)
{
    struct place *place = &pool->places[index];
    struct hired *worker = &place->workers[place->kind];
    *done = (struct finished){.turn = place->turn};
    bool heard = receive(worker->channel, done);
    if (heard && done->reply.answer == ANSWER_REPORT)
        return vacate(pool, place);
    arena_release(&done->arena);
    if (heard && done->reply.answer == ANSWER_NOT_HERE) {
        pool->first = WORKER_PLAIN;
        dismiss(worker);
    }
    if (heard)
        return offer(pool, index, WORKER_PLAIN, done);

    struct outcome outcome = {.stop_signal = pool->stop_signal};
    error_add(&outcome.error, false, "the worker that had this job was killed");
    kill(worker->pid, SIGKILL);
    dismiss(worker);
    *done = pool_report(&place->line, place->turn, &outcome);
    return vacate(pool, place);
}

static void signal_running(const struct pool *pool, int signo)
{
    for (size_t i = 0; i < pool->batch->places; i++)
        if (pool->places[i].busy)
            kill(pool->places[i].workers[pool->places[i].kind].pid, signo);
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
    let_go(pool);
    for (size_t i = 0; i < pool->batch->places; i++)
        for (enum worker_kind kind = 0; kind < WORKER_KINDS; kind++)
            if (pool->places[i].workers[kind].pid)
                dismiss(&pool->places[i].workers[kind]);
}
