/* The poll loop of a batch's main process; see job_scheduler.h. */
#include "cmd/batch/job_scheduler.h"

#include "base/os_compat.h"
#include "run/supervisor.h"

enum {
    WATCH_SIGNALS,
    WATCH_INPUT,
    WATCH_OUTPUT,
    WATCH_QUESTIONS,
    WATCH_SLOTS
};

/* Nothing is appended after a failed write, so that a truncated report stays the last line. */
static void finish(struct scheduler *s, const struct job_result *done)
{
    /* The earlier `ok` stands, and the jobs that needed the files are left for the next resume. */
    bool repeat_failed = done->job->repeated && done->reply.result != VERDICT_OK;
    if (repeat_failed && !done->skipped && done->reply.result != VERDICT_CANCELLED)
        error_add(&s->error, false,
                  "--resume: job %s failed when it was run again for its kept files; resume again "
                  "to retry it",
                  json_string_value(done->job->id));
    if (!s->resume_failed && !repeat_failed &&
        !resume_file_add(&s->resume_file, done->text, done->reply.length, &s->error)) {
        s->resume_failed = true;
        pool_stop(&s->pool, SIGTERM);
    }
    if (done->skipped)
        s->progress.skipped++;
    else
        s->progress.verdicts[done->reply.verdict]++;
    s->progress.with_warnings += done->reply.has_warnings;
    report_queue_put(&s->report_queue, done);
    job_queue_settle(&s->queue, done->job, repeat_failed ? VERDICT_ERROR : done->reply.result);
}

static void begin(struct scheduler *s, struct queued_job *job, struct readiness readiness)
{
    AUTO_ARENA struct arena arena = {0};
    struct outcome outcome = {.verdict = VERDICT_CANCELLED, .message = CANCELLED_BY_LINE};
    struct job_result done;
    s->report_queue.started++;
    if (job->refusal) {
        struct error refusal = {0};
        outcome = (struct outcome){0};
        snprintf(refusal.text, sizeof refusal.text, "%s", json_string_value(job->refusal));
        fail_with(&outcome.error, NULL, &refusal);
        done = pool_report(job, &outcome, VERDICT_OK);
    } else if (job->cancelled) {
        done = pool_report(job, &outcome, VERDICT_OK);
    } else if (readiness.skipped_for != VERDICT_OK) {
        outcome.message =
            readiness.failed_job
                ? text_format(&arena, "job %s did not end with ok", readiness.failed_job)
                : text_format(&arena, "a job of the group %s did not end with ok",
                              json_string_value(job->group));
        done = pool_report(job, &outcome, readiness.skipped_for);
    } else if (!pool_begin(&s->pool, job, &done)) {
        return;
    }
    finish(s, &done);
}

/* Goes through the queue in order. A job that will not run needs no slot, but under -j1 it waits
 * for one, which keeps the reports in order, except after a cancel line. */
static void begin_jobs(struct scheduler *s)
{
    bool overtakes = s->pool.batch->slots > 1;
    bool scans_all = s->has_cancelled_jobs || (overtakes && s->queue.has_new_failure);
    for (struct queued_job **link = &s->queue.first; *link;) {
        bool has_slot = s->pool.running < s->pool.batch->slots;
        struct queued_job *job = *link;
        if (s->pool.stop_signal || !(has_slot || scans_all) ||
            !report_queue_has_room(&s->report_queue, job->sequence))
            return;
        struct readiness readiness = job_queue_readiness(&s->queue, job);
        if (job->cancelled || readiness.skipped_for != VERDICT_OK ||
            (job->refusal ? has_slot || overtakes : has_slot && !readiness.waits))
            begin(s, job_queue_take(&s->queue, link), readiness);
        else
            link = &job->next;
    }
    s->has_cancelled_jobs = s->queue.has_new_failure = false;
}

/* Queues the lines that have been read. Returns whether there is room for more. */
static bool queue_lines(struct scheduler *s)
{
    while (!s->pool.stop_signal && job_queue_has_room(&s->queue)) {
        AUTO_ARENA struct arena arena = {0};
        struct line line;
        if (!lines_next(&s->lines, &line))
            return true;
        struct cancellation cancellation = job_queue_add(&arena, &s->queue, &s->resume_file, &line);
        if (cancellation.id || cancellation.group) {
            pool_cancel(&s->pool, cancellation);
            s->has_cancelled_jobs = true;
        }
    }
    return false;
}

/* Returns whether more input is wanted. */
static bool advance(struct scheduler *s)
{
    for (;;) {
        bool wants_input = queue_lines(s);
        begin_jobs(s);
        if (wants_input || s->pool.stop_signal || !job_queue_has_room(&s->queue))
            return wants_input && !s->pool.stop_signal;
    }
}

static void take_signals(struct scheduler *s)
{
    for (int signo; (signo = system_next_signal(s->signals));)
        if (supervisor_stops_on(signo)) {
            pool_stop(&s->pool, signo);
        } else if (signo == SIGTSTP) {
            progress_erase(&s->progress);
            raise(SIGSTOP);
        }
}

static void send_report(struct scheduler *s)
{
    if (s->to_terminal)
        progress_erase(&s->progress);
    if (report_queue_send(&s->report_queue))
        return;
    error_add(&s->error, true, "cannot write a report");
    report_queue_close(&s->report_queue);
    pool_stop(&s->pool, SIGTERM);
}

static void take_events(struct scheduler *s, const struct pollfd *fds)
{
    struct job_result done;
    if (fds[WATCH_SIGNALS].revents)
        take_signals(s);
    for (size_t i = 0; i < s->pool.batch->slots; i++)
        if (fds[WATCH_SLOTS + i].revents && pool_collect(&s->pool, i, &done))
            finish(s, &done);
    if (fds[WATCH_OUTPUT].revents)
        send_report(s);
    if (fds[WATCH_QUESTIONS].revents) {
        progress_erase(&s->progress);
        question_queue_serve(&s->questions, s->signals);
    }
    if (fds[WATCH_INPUT].revents && !lines_fill(&s->lines)) {
        error_add(&s->error, true, "cannot read the jobs");
        pool_stop(&s->pool, SIGTERM);
    }
}

void scheduler_run(struct arena *arena, struct scheduler *s)
{
    size_t count = WATCH_SLOTS + s->pool.batch->slots;
    struct pollfd *fds = arena_alloc(arena, count, sizeof *fds);
    /* Once the batch is stopped, wait only a second for a blocked reader of the reports. */
    for (nanos give_up = NEVER; clock_now() < give_up;) {
        bool wants_input = advance(s);
        if (s->pool.stop_signal && s->pool.running == 0)
            report_queue_skip_missing(&s->report_queue);
        bool ready = report_queue_is_ready(&s->report_queue);
        bool last = s->pool.running == 0 &&
                    (s->pool.stop_signal || (wants_input && s->lines.ended && !s->queue.first));
        if (last && !ready)
            return;
        if (last && s->pool.stop_signal && give_up == NEVER)
            give_up = clock_now() + SECOND;

        fds[WATCH_SIGNALS] = (struct pollfd){s->signals, POLLIN, 0};
        fds[WATCH_INPUT] =
            (struct pollfd){wants_input && !s->lines.ended ? s->lines.fd : -1, POLLIN, 0};
        fds[WATCH_OUTPUT] = (struct pollfd){ready ? s->report_queue.fd : -1, POLLOUT, 0};
        fds[WATCH_QUESTIONS] = (struct pollfd){question_queue_fd(&s->questions), POLLIN, 0};
        for (size_t i = WATCH_SLOTS; i < count; i++)
            fds[i] = (struct pollfd){pool_fd(&s->pool, i - WATCH_SLOTS), POLLIN, 0};
        nanos redraw =
            ready && s->to_terminal ? NEVER : progress_draw(&s->progress, s->pool.running);
        if (!system_poll(fds, count, clock_until(smaller(redraw, give_up)))) {
            error_add(&s->error, true, "cannot wait for the jobs");
            return;
        }
        if (fds[WATCH_OUTPUT].revents)
            give_up = NEVER;
        take_events(s, fds);
    }
    error_add(&s->error, false, "nothing is reading the reports, and the last ones are dropped");
}

void scheduler_release(struct scheduler *s)
{
    report_queue_close(&s->report_queue);
    job_queue_close(&s->queue);
    resume_file_close(&s->resume_file);
    lines_close(&s->lines);
    question_queue_close(&s->questions);
}
