/* The front's poll loop; see job_scheduler.h. */
#include "cmd/batch/scheduler.h"

#include "base/system.h"
#include "run/supervisor.h"

#include <unistd.h>

enum {
    WATCH_SIGNALS,
    WATCH_INPUT,
    WATCH_OUTPUT,
    WATCH_PLACES
};

/* Nothing is added after a failed write, so that a torn report stays the file's last line. */
static void finish(struct dispatch *d, const struct finished *done)
{
    if (!d->journal_failed &&
        !resume_file_add(&d->resume_file, done->text, done->reply.length, &d->error)) {
        d->journal_failed = true;
        pool_stop(&d->pool, SIGTERM);
    }
    d->progress.verdicts[done->reply.verdict]++;
    d->progress.with_warnings += done->reply.has_warnings;
    report_queue_put(&d->report_queue, done);
}

static void begin(struct dispatch *d, const struct line *line)
{
    struct outcome refusal = {0};
    struct finished done;
    if (line->too_long) {
        job_parse(line, &refusal.error);
    } else if (resume_file_has(&d->resume_file, line, &refusal.error)) {
        d->progress.skipped++;
        return;
    }
    uint64_t turn = d->report_queue.owed++;
    if (refusal.error.count > 0)
        done = pool_report(line, turn, &refusal);
    else if (!pool_begin(&d->pool, line, turn, &done))
        return;
    finish(d, &done);
}

/* Returns whether another job could start, if there were a line for it. */
static bool begin_jobs(struct dispatch *d)
{
    struct line line;
    while (!d->pool.stop_signal && d->pool.running < d->pool.batch->places &&
           report_queue_has_room(&d->report_queue)) {
        if (!lines_next(&d->lines, &line))
            return true;
        begin(d, &line);
    }
    return false;
}

static void take_signals(struct dispatch *d)
{
    for (int signo; (signo = system_next_signal(d->signals));)
        if (supervisor_stops_on(signo)) {
            pool_stop(&d->pool, signo);
        } else if (signo == SIGTSTP) {
            progress_erase(&d->progress);
            raise(SIGSTOP);
        }
}

static void send_report(struct dispatch *d)
{
    if (d->to_screen)
        progress_erase(&d->progress);
    if (report_queue_send(&d->report_queue))
        return;
    error_add(&d->error, true, "cannot write a report");
    report_queue_close(&d->report_queue);
    pool_stop(&d->pool, SIGTERM);
}

static void take_events(struct dispatch *d, const struct pollfd *fds)
{
    struct finished done;
    if (fds[WATCH_SIGNALS].revents)
        take_signals(d);
    for (size_t i = 0; i < d->pool.batch->places; i++)
        if (fds[WATCH_PLACES + i].revents && pool_collect(&d->pool, i, &done))
            finish(d, &done);
    if (fds[WATCH_OUTPUT].revents)
        send_report(d);
    if (fds[WATCH_INPUT].revents && !lines_fill(&d->lines)) {
        error_add(&d->error, true, "cannot read the jobs");
        pool_stop(&d->pool, SIGTERM);
    }
}

void dispatch_run(struct arena *arena, struct dispatch *d)
{
    size_t count = WATCH_PLACES + d->pool.batch->places;
    struct pollfd *fds = arena_alloc(arena, count, sizeof *fds);
    /* A reader that never comes holds sbx only until it is told to stop. */
    for (nanos give_up = NEVER; clock_now() < give_up;) {
        bool hungry = begin_jobs(d);
        bool ready = report_queue_is_ready(&d->report_queue);
        bool last = d->pool.running == 0 && (d->pool.stop_signal || (hungry && d->lines.ended));
        if (last && !ready)
            return;
        if (last && d->pool.stop_signal && give_up == NEVER)
            give_up = clock_now() + SECOND;

        fds[WATCH_SIGNALS] = (struct pollfd){d->signals, POLLIN, 0};
        fds[WATCH_INPUT] = (struct pollfd){hungry && !d->lines.ended ? d->lines.fd : -1, POLLIN, 0};
        fds[WATCH_OUTPUT] = (struct pollfd){ready ? d->report_queue.fd : -1, POLLOUT, 0};
        for (size_t i = WATCH_PLACES; i < count; i++)
            fds[i] = (struct pollfd){pool_fd(&d->pool, i - WATCH_PLACES), POLLIN, 0};
        nanos redraw = ready && d->to_screen ? NEVER : progress_draw(&d->progress, d->pool.running);
        if (!system_poll(fds, count, clock_until(smaller(redraw, give_up)))) {
            error_add(&d->error, true, "cannot wait for the jobs");
            return;
        }
        if (fds[WATCH_OUTPUT].revents)
            give_up = NEVER;
        take_events(d, fds);
    }
    error_add(&d->error, false, "nothing is reading the reports, and the last ones are dropped");
}

void dispatch_release(struct dispatch *d)
{
    report_queue_close(&d->report_queue);
    resume_file_close(&d->resume_file);
    lines_close(&d->lines);
}
