/* Runs a job's command, with its interactor if it has one, and makes the report. Runs in a worker.
 */
#include "cmd/batch/worker_state.h"

#include "backend/backend.h"
#include "base/io.h"
#include "base/os_compat.h"
#include "cmd/verbs.h"
#include "features/packages/package_cache.h"
#include "run/ask.h"

#include <inttypes.h>
#include <unistd.h>

static bool check_outputs(const struct batch *batch, const struct job *job, struct error *error)
{
    for (enum option_id id = OPTION_STDOUT; id <= OPTION_REPORT; id++) {
        const char *path = job->arguments.values[id];
        const char *name = arguments_option(id)->name;
        struct stat status;
        if (path && (text_equal(path, "/dev/stdout") || text_equal(path, "-")))
            return fail(
                error,
                "%s: standard output carries the reports; name a file, or leave the field out",
                name);
        const char *role = path && stat(path, &status) == 0 ? batch_role_of(batch, &status) : NULL;
        if (role)
            return fail(error, "%s: %s is %s, and an output that is also %s would destroy it", name,
                        path, role, role);
    }
    return true;
}

static bool choose_options(struct arena *arena, const struct job *job, struct run_options *options,
                           struct error *error)
{
    if (!arguments_for_run(arena, &job->arguments, options, error))
        return false;
    for (int stream = 0; stream < OUTPUT_STREAMS; stream++) {
        options->streams[STDOUT_FILENO + stream] = -1;
        options->capture[stream] |= !options->files[STDOUT_FILENO + stream] && !job->drops_output;
    }
    options->no_terminal = true;
    options->reaps_later = true;
    return true;
}

/* The batch's own --ask passes over the jobs that have no proxy. */
static bool choose_asking(const struct batch *batch, struct job_side *side, struct error *error)
{
    struct run_options *options = &side->options;
    options->ask_delegate = batch->ask_delegate;
    if (options->ask == batch->arguments.values[OPTION_ASK] &&
        policy_number(side->policy, KEY_NETWORK) != NETWORK_PROXY)
        options->ask = NULL;
    return !options->ask || !text_equal(options->ask, ASK_TERMINAL) || batch->ask_delegate ||
           fail(error, "ask: a job has no terminal; give --ask terminal to the batch");
}

static bool prepare_side(struct job_run *run, struct job_side *side, struct outcome *outcome)
{
    struct error *error = &outcome->error;
    struct arena *arena = &run->arena;
    struct worker *worker = run->worker;
    const struct job *job = &side->job;
    const char *const *values = job->arguments.values;
    const struct policy_layers *layers = side->policy->layers;
    struct run_options *options = &side->options;
    side->files.file_store = run->file_store;
    side->files.sources = run->sources;
    side->files.kept = run->kept;
    if (!check_outputs(worker->batch, job, error) || !choose_options(arena, job, options, error) ||
        !choose_asking(worker->batch, side, error) ||
        !job_files_open(arena, job, &side->files, error))
        return false;
    options->inputs = worker->batch->inputs;
    options->audit.line = run->line;
    options->audit.shared = values[OPTION_AUDIT] == worker->batch->arguments.values[OPTION_AUDIT];
    if (run->sides[SIDE_INTERACTOR].policy)
        options->files[STDIN_FILENO] = NULL; /* the batch's --stdin */
    side->report_wait = (struct fifo_wait){outcome, worker->runner.signals,
                                           policy_number(side->policy, KEY_TIMEOUT), clock_now()};
    options->report_wait = &side->report_wait;
    if ((values[OPTION_REPORT] || values[OPTION_REPORT_FD]) &&
        !report_open_requested(arena, &job->arguments, layers, side->policy, options, &run->copy,
                               error))
        return false;
    /* Print notices, such as waivers, only for the first job. */
    if (worker->printed_notices || worker->batch->arguments.values[OPTION_QUIET])
        options->notify = NULL;
    worker->printed_notices = true;
    if (!backend_preferred(side->policy)->isolates &&
        backend_preferred(worker->batch_policy)->isolates)
        say("a job's back end is none: nothing is isolated");
    job_files_attach(arena, &side->files, policy_workdir(arena, side->policy), options);
    return true;
}

static void run_side(struct job_run *job, struct job_side *side, struct outcome *outcome)
{
    struct worker *worker = job->worker;
    struct run_options *options = &side->options;
    json_t *text = side->job.input;
    AUTO_CLOSE int input = -1;
    if (text) {
        input = worker_setup_input_file(json_string_value(text), json_string_length(text));
        if (input < 0) {
            error_add(&outcome->error, true, "cannot hold the input");
            return;
        }
        options->streams[STDIN_FILENO] = input;
        json_string_set(text, "");
    }
    worker_prepare_to_launch(worker);
    options->root_template = &worker->root_template;
    options->warm = &worker->warm;
    /* The two sides of a pair run at the same time, so they must not share a network namespace. */
    options->shared_netns = worker->kind == WORKER_OFFLINE && side == &job->sides[SIDE_COMMAND];
    /* A launch can fail for one of the job's own paths, or for a passing shortage. So no later job
     * inherits a fallback, except `no_root_template`, which does not affect isolation. */
    struct runner runner = worker->runner;
    runner.arena = &job->arena;
    const struct policy *policy =
        packages_provide(&job->arena, &runner, side->policy, options, outcome);
    if (policy)
        run(&job->arena, &runner, policy, options, outcome);
    if (runner.machine.no_root_template)
        worker->runner.machine.no_root_template = "an earlier job could not use it";
}

static json_t *make_report(struct job_run *run, enum side side, struct outcome *outcome)
{
    struct pollfd channel = {run->worker->channel, POLLIN, 0};
    if (outcome->verdict == VERDICT_CANCELLED && system_poll(&channel, 1, 0) && channel.revents)
        outcome->message = CANCELLED_BY_LINE;
    if (outcome->verdict == VERDICT_ERROR && side == SIDE_INTERACTOR) {
        struct error cause = outcome->error;
        outcome->error = (struct error){0};
        fail_with(&outcome->error, "interactor", &cause);
    }
    if (run->sides[side].job.arguments.values[OPTION_SUMMARY]) {
        say("line %" PRIu64 ": %s%s", run->line, side == SIDE_INTERACTOR ? "interactor: " : "",
            report_summary(&run->arena, outcome));
        strings audited = report_audit_summary(&run->arena, outcome);
        vec_each (line, &audited)
            say("line %" PRIu64 ": %s", run->line, *line);
    }
    run->reply.verdict = run->reply.result = outcome->verdict;
    return job_report(&run->arena, run->line, outcome);
}

/* Runs in a child of the worker. On macOS, a child does not inherit the descriptor for signals. */
static json_t *run_side_of_pair(void *context, enum side index, struct side_fds fds)
{
    struct job_run *run = context;
    struct job_side *side = &run->sides[index];
    struct outcome outcome = {0};
    side->options.streams[STDIN_FILENO] = fds.input;
    side->options.streams[STDOUT_FILENO] = fds.output;
    side->options.capture[STREAM_OUT] = side->job.arguments.values[OPTION_CAPTURE] != NULL;
    side->options.stop_fd = fds.stop;
    side->options.exit_fd = fds.exit;
    side->options.report_fd = run->sides[SIDE_COMMAND].options.report_fd;
    if ((run->worker->runner.signals = supervisor_watch_signals()) < 0)
        error_add(&outcome.error, true, "cannot watch signals");
    else
        run_side(run, side, &outcome);
    json_t *report = make_report(run, index, &outcome);
    return json_pack("{s:i, s:o, s:O*}", "verdict", (int)outcome.verdict, "report", report, "kept",
                     run->kept);
}

static bool is_unfinished(enum verdict verdict)
{
    return verdict == VERDICT_ERROR || verdict == VERDICT_CANCELLED;
}

static void copy_verdict(json_t *report, const json_t *from)
{
    static const char *const fields[] = {"verdict", "message", "line"};
    for (size_t i = 0; i < COUNT(fields); i++)
        if (json_object_get(from, fields[i]))
            json_object_set(report, fields[i], json_object_get(from, fields[i]));
}

/* If the interactor could not run to its end, the command's verdict means nothing. */
static json_t *join_reports(struct job_run *run, const struct pair *pair)
{
    json_t *report = json_incref(json_object_get(pair->results[SIDE_COMMAND], "report"));
    json_t *inner = json_object_get(pair->results[SIDE_INTERACTOR], "report");
    json_t *id = job_id(run->sides[SIDE_COMMAND].job.interactor);
    enum verdict verdict = side_verdict(pair->results[SIDE_COMMAND]);
    enum verdict interactors = side_verdict(pair->results[SIDE_INTERACTOR]);
    json_int_t signo = json_integer_value(json_object_get(report, "signal"));
    bool interactor_first = pair->first_to_exit == SIDE_INTERACTOR;
    if (is_unfinished(interactors) && verdict != VERDICT_ERROR) {
        verdict = interactors;
        copy_verdict(report, inner);
    } else if ((interactors == VERDICT_NOT_FOUND || interactors == VERDICT_NOT_EXECUTABLE) &&
               verdict != VERDICT_ERROR) {
        struct outcome failure = {0};
        error_add(&failure.error, false, "interactor: command: %s",
                  json_string_value(json_object_get(inner, "message")));
        json_auto_t *failed = job_report(&run->arena, run->line, &failure);
        verdict = VERDICT_ERROR;
        copy_verdict(report, failed);
    } else if (interactor_first && interactors != VERDICT_OK && verdict == VERDICT_SIGNAL &&
               (signo == SIGTERM || signo == SIGKILL)) {
        json_object_set_new(report, "message", json_string("stopped, since the interactor failed"));
    }
    if (id)
        json_object_set(inner, "id", id);
    json_object_set(report, "interactor", inner);
    json_object_set_new(report, "first_to_exit",
                        json_string(interactor_first ? "interactor" : "command"));
    run->reply.verdict = verdict;
    run->reply.result = verdict == VERDICT_OK ? interactors : verdict;
    run->reply.has_warnings = json_array_size(json_object_get(inner, "warnings")) > 0;
    for (enum side side = 0; side < SIDES; side++)
        json_object_update(run->kept, json_object_get(pair->results[side], "kept"));
    return report;
}

/* A job has one index of kept files, in which one side's file could stand in for the other's. */
static bool check_kept_names(const struct job_run *run, struct error *error)
{
    vec_each (name, &run->sides[SIDE_INTERACTOR].files.keep)
        if (strings_have(&run->sides[SIDE_COMMAND].files.keep, *name))
            return fail(error, "keep: the command keeps %s too; give the two files different names",
                        *name);
    return true;
}

static json_t *run_pair(struct job_run *run, struct outcome *outcome)
{
    struct pair pair = {
        .run = run_side_of_pair, .context = run, .signals = run->worker->runner.signals};
    warm_sandbox_discard(&run->worker->warm); /* the sides run in children, which cannot reap it */
    if (!prepare_side(run, &run->sides[SIDE_INTERACTOR], outcome) ||
        !check_kept_names(run, &outcome->error))
        return make_report(run, SIDE_INTERACTOR, outcome);
    json_t *report = interactor_run_pair(&pair, &outcome->error)
                         ? join_reports(run, &pair)
                         : make_report(run, SIDE_COMMAND, outcome);
    for (enum side side = 0; side < SIDES; side++)
        json_decref(pair.results[side]);
    return report;
}

json_t *job_execute(struct job_run *run, struct outcome *outcome)
{
    struct job_side *command = &run->sides[SIDE_COMMAND];
    bool prepared = outcome->error.count == 0 && prepare_side(run, command, outcome);
    if (prepared && run->sides[SIDE_INTERACTOR].policy)
        return run_pair(run, outcome);
    if (prepared)
        run_side(run, command, outcome);
    return make_report(run, SIDE_COMMAND, outcome);
}
