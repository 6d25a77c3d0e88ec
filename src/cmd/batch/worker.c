/* A batch worker: receives one job at a time, runs it, and sends back its report; see worker.h. */
#include "cmd/batch/worker.h"

#include "backend/backend.h"
#include "base/io.h"
#include "base/json.h"
#include "base/os_compat.h"
#include "cmd/batch/interactor.h"
#include "cmd/batch/job_files.h"
#include "cmd/batch/job_step.h"
#include "cmd/batch/worker_setup.h"
#include "cmd/verbs.h"
#include "features/features.h"
#include "features/packages/package_cache.h"
#include "plan/file_view.h"
#include "plan/glob_expand.h"
#include "run/ask.h"
#include "run/fifo.h"
#include "run/report.h"
#include "run/run.h"
#include "run/supervisor.h"
#include "run/warm_sandbox.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A worker that gets its jobs sooner than this would gain nothing from a warm sandbox. */
#define IDLE_BEFORE_WARMING (10 * MILLISECOND)
#define INTERACTOR_EXTRA_TIME (2 * SECOND)

enum {
    LARGE_BYTES = 32 << 10,
    WARM_SLOTS = 16 /* each holds a process and namespaces, which count against the user's limits */
};

struct worker {
    struct arena arena;
    const struct batch *batch;
    enum worker_kind kind;
    int channel;
    bool warms;
    struct warm_sandbox warm;
    struct runner runner;
    bool printed_notices;
    struct root_template root_template;
    struct arena system_view_arena;
    nanos stale_at;                    /* when root_template and the system view are rebuilt */
    struct empty_network network;      /* of an offline worker */
    bool needs_trim;                   /* it has freed much memory since the last trim */
    struct policy_layers layers;       /* the batch's, and this slot's core */
    const struct policy *batch_policy; /* for a job that sets no key */
};

/* A job's command, or its interactor. */
struct job_side {
    struct job job;
    const struct policy *policy;
    struct job_files files;
    struct run_options options;
    struct fifo_wait report_wait;
};

/* The job that a worker has taken. */
struct job_run {
    struct arena arena;
    struct worker *worker;
    uint64_t line;
    const char *id;
    struct job_side sides[SIDES]; /* the interactor's policy is NULL if there is none */
    struct report_file copy;      /* where the job itself asks for its report */
    int file_store;
    json_t *sources;
    json_t *kept;
    struct reply reply;
};

/* The built-in filters allow only the socket families that are checked for leftover state. */
bool worker_can_share_netns(const struct policy *policy)
{
    return policy_number(policy, KEY_NETWORK) == NETWORK_NONE &&
           !dependency_first_missing(policy) && backend_preferred(policy)->own_mounts &&
           policy_number(policy, KEY_SECCOMP) <= SECCOMP_DEFAULT &&
           !policy_get(policy, KEY_ALLOW_SYSCALL) && !policy_get(policy, KEY_CAPABILITIES) &&
           !policy_says_yes(policy, KEY_NESTED);
}

/* The previous init's socket may still be listed in /proc/net/unix. Reap it and check again. No job
 * has run since the check that came before a warm sandbox. */
static bool ready_network(struct worker *worker)
{
    if (worker->kind != WORKER_OFFLINE || worker->warm.pid ||
        worker_setup_network_is_untouched(&worker->network))
        return true;
    while (wait(NULL) > 0)
        continue;
    return worker_setup_network_is_untouched(&worker->network) ||
           worker_setup_new_network(worker->runner.machine.root_caller, &worker->network);
}

/* Refuses a policy file that an earlier job may have written. */
static bool check_unmodified(struct arena *arena, const struct policy_layers *layers,
                             const char *path, struct error *error)
{
    struct resolved found = path_resolve(arena, "/", path);
    return writable_dirs_check_unmodified(layers, &found, error);
}

static void add_job_writable_dirs(struct arena *arena, const struct policy *policy,
                                  struct policy_layers *layers)
{
    layers->job_writable_dirs.capacity =
        layers->job_writable_dirs.count; /* so it is copied to grow */
    strings directories = policy_get(policy, KEY_WRITE) || policy_get(policy, KEY_MOUNT)
                              ? writable_dirs_of(arena, layers, policy)
                              : (strings){0};
    vec_each (directory, &directories)
        vec_push(arena, &layers->job_writable_dirs, *directory);
}

/* The rules for the batch's own files come last, so that no job can override them. A command that
 * could write to the job file could give itself any policy. */
static const struct policy *stack_policy(struct arena *arena, const struct worker *worker,
                                         const struct policy_request *request,
                                         const char *private_dir, struct error *error)
{
    struct policy_layers *layers = arena_alloc(arena, 1, sizeof *layers);
    struct policy *policy = arena_alloc(arena, 1, sizeof *policy);
    struct policy_request guards = {0};
    vec_each (file, &worker->batch->own_files)
        vec_push(arena, &guards.overrides,
                 (struct override){S_ISFIFO(file->status.st_mode) ? KEY_HIDE : KEY_PROTECT,
                                   file->path, file->role});
    if (private_dir)
        vec_push(arena, &guards.overrides, (struct override){KEY_TMPFS, private_dir, "files"});
    *layers = worker->layers;
    if (request->step && !job_step_load(arena, worker->batch->arguments.request, &worker->layers,
                                        request->step, layers, error))
        return NULL;
    size_t shared_settings = layers->stack.count;
    size_t shared_files = layers->files.count;
    if (!layers_add(arena, request, layers, error) || !layers_add(arena, &guards, layers, error) ||
        !pattern_expand(arena, layers, shared_settings, error))
        return NULL;
    policy_merge(arena, layers, 0, 0, policy);
    const struct setting *profile = policy_get(policy, KEY_SECCOMP);
    bool valid =
        profile->number != SECCOMP_FILE || check_unmodified(arena, layers, profile->text, error);
    for (size_t i = shared_files; valid && i < layers->files.count; i++)
        valid = check_unmodified(arena, layers, layers->files.items[i].path, error);
    if (dependency_first_missing(policy)) /* earlier jobs may have had the same grants */
        add_job_writable_dirs(arena, policy, layers);
    return valid ? policy : NULL;
}

static const char *workdir_of(struct arena *arena, const struct policy *policy)
{
    const struct setting *workdir = policy_get(policy, KEY_WORKDIR);
    return workdir ? path_join(arena, policy->layers->project, workdir->text) : policy->layers->cwd;
}

/* `files` needs a tmpfs at the working directory, which only the stacked policy can name. */
static bool choose_policy(struct job_run *run, struct job_side *side, struct error *error)
{
    const struct policy_request *request = &side->job.arguments.request;
    side->policy = request->policies.count + request->overrides.count == 0 && !request->step
                       ? run->worker->batch_policy
                       : stack_policy(&run->arena, run->worker, request, NULL, error);
    if (side->policy && side->job.files && backend_preferred(side->policy)->mounts)
        side->policy = stack_policy(&run->arena, run->worker, request,
                                    workdir_of(&run->arena, side->policy), error);
    return side->policy != NULL;
}

static nanos duration_of(const struct policy *policy, enum key_id key)
{
    const struct setting *setting = policy_get(policy, key);
    return setting ? setting->number : UNLIMITED;
}

/* When both sides wait, the command's time has to run out first. */
static bool outlast_command(struct job_run *run, struct error *error)
{
    const struct job_side *command = &run->sides[SIDE_COMMAND];
    struct job_side *interactor = &run->sides[SIDE_INTERACTOR];
    nanos timeout = duration_of(command->policy, KEY_TIMEOUT);
    nanos grace = duration_of(command->policy, KEY_GRACE);
    if (timeout > UNLIMITED / 4 || job_field(command->job.interactor, "timeout"))
        return true;
    timeout += (grace > UNLIMITED / 4 ? 0 : grace) + INTERACTOR_EXTRA_TIME;
    if (duration_of(interactor->policy, KEY_TIMEOUT) >= timeout)
        return true;
    vec_push(&run->arena, &interactor->job.arguments.request.overrides,
             (struct override){KEY_TIMEOUT,
                               text_format(&run->arena, "%" PRId64 "ms", timeout / MILLISECOND),
                               "timeout"});
    return choose_policy(run, interactor, error);
}

static bool read_sides(struct job_run *run, json_t *object, struct error *error)
{
    const struct arguments *shared = &run->worker->batch->arguments;
    struct job_side *command = &run->sides[SIDE_COMMAND];
    struct job_side *interactor = &run->sides[SIDE_INTERACTOR];
    if (!job_read(&run->arena, shared, object, &command->job, error) ||
        !choose_policy(run, command, error))
        return false;
    if (!command->job.interactor)
        return true;
    struct error cause = {0};
    return (job_read_interactor(&run->arena, shared, &command->job, &interactor->job, &cause) &&
            choose_policy(run, interactor, &cause) && outlast_command(run, &cause)) ||
           fail_with(error, "interactor", &cause);
}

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

/* Rebuilds the cached root every second, so that a long-lived batch sees the host's upgrades. */
static void refresh_shared(struct worker *worker)
{
    if (clock_now() < worker->stale_at)
        return;
    root_template_discard(&worker->root_template);
    arena_release(&worker->system_view_arena);
    worker->runner.machine.system_view = builtin_rules_system_view(&worker->system_view_arena);
    worker->stale_at = clock_now() + SECOND;
}

/* A new init is forked from this process, whose heap would count towards the command's peak. */
static void prepare_to_launch(struct worker *worker)
{
    if (worker->needs_trim)
        worker_setup_trim_heap();
    worker->needs_trim = false;
    refresh_shared(worker);
}

static bool prepare_side(struct job_run *run, struct job_side *side, struct outcome *outcome)
{
    struct error *error = &outcome->error;
    struct arena *arena = &run->arena;
    struct worker *worker = run->worker;
    const struct job *job = &side->job;
    const char *const *values = job->arguments.values;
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
                                           duration_of(side->policy, KEY_TIMEOUT), clock_now()};
    options->report_wait = &side->report_wait;
    if ((values[OPTION_REPORT] || values[OPTION_REPORT_FD]) &&
        !report_open_requested(arena, &job->arguments, side->policy->layers, side->policy, options,
                               &run->copy, error))
        return false;
    /* Print notices, such as waivers, only for the first job. */
    if (worker->printed_notices || worker->batch->arguments.values[OPTION_QUIET])
        options->notify = NULL;
    worker->printed_notices = true;
    if (!backend_preferred(side->policy)->isolates &&
        backend_preferred(worker->batch_policy)->isolates)
        say("a job's back end is none: nothing is isolated");
    job_files_attach(arena, &side->files, workdir_of(arena, side->policy), options);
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
    prepare_to_launch(worker);
    options->root_template = &worker->root_template;
    options->warm = &worker->warm;
    /* The two sides of a pair run at the same time, so they must not share a network namespace. */
    options->shared_netns = worker->kind == WORKER_OFFLINE && side == &job->sides[SIDE_COMMAND];
    const struct policy *policy =
        packages_provide(&job->arena, &worker->runner, side->policy, options, outcome);
    if (policy)
        run(&job->arena, &worker->runner, policy, options, outcome);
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
    if (run->sides[side].job.arguments.values[OPTION_SUMMARY])
        say("line %" PRIu64 ": %s%s", run->line, side == SIDE_INTERACTOR ? "interactor: " : "",
            report_summary(&run->arena, outcome));
    strings audited = report_audit_summary(&run->arena, outcome);
    vec_each (line, &audited)
        if (run->sides[side].job.arguments.values[OPTION_SUMMARY])
            say("line %" PRIu64 ": %s", run->line, *line);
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

static json_t *run_job(struct job_run *run, struct outcome *outcome)
{
    struct job_side *command = &run->sides[SIDE_COMMAND];
    bool prepared = outcome->error.count == 0 && prepare_side(run, command, outcome);
    if (prepared && run->sides[SIDE_INTERACTOR].policy)
        return run_pair(run, outcome);
    if (prepared)
        run_side(run, command, outcome);
    return make_report(run, SIDE_COMMAND, outcome);
}

/* A report_fd stays open, since later jobs may name it too. */
static void deliver_copy(const struct job *job, struct report_file *copy, const char *report)
{
    struct error error = {0};
    if (!report_file_write(copy, report, &error))
        error_print(&error);
    if (job->arguments.values[OPTION_REPORT_FD])
        fcntl(copy->fd, F_SETFD, 0);
    else if (copy->fd > STDERR_FILENO)
        io_close(&copy->fd);
}

static bool decline(const struct worker *worker, enum answer answer)
{
    return io_send(worker->channel, &(struct reply){.answer = answer}, sizeof(struct reply), NULL,
                   0);
}

static bool take_job(struct job_run *run, json_t *object, struct outcome *outcome)
{
    struct worker *worker = run->worker;
    struct reply *reply = &run->reply;
    bool valid = object && read_sides(run, object, &outcome->error);
    for (enum side side = 0; valid && worker->kind == WORKER_OFFLINE && side < SIDES; side++)
        if (run->sides[side].policy && !worker_can_share_netns(run->sides[side].policy))
            return decline(worker, ANSWER_NEEDS_PLAIN_WORKER);
    if (valid && !ready_network(worker)) {
        decline(worker, ANSWER_UNSUPPORTED);
        return false;
    }
    json_auto_t *report = run_job(run, outcome);
    const char *text = job_report_line(&run->arena, run->id, report);
    const char *kept = json_object_size(run->kept) > 0 ? json_line(&run->arena, run->kept) : "";
    reply->has_warnings |= json_array_size(json_object_get(report, "warnings")) > 0;
    reply->length = strlen(text);
    reply->kept_length = strlen(kept);
    worker->needs_trim |= reply->length > LARGE_BYTES;
    if (run->copy.fd >= 0)
        deliver_copy(&run->sides[SIDE_COMMAND].job, &run->copy, text);
    return io_send(worker->channel, reply, sizeof *reply, NULL, 0) &&
           io_send(worker->channel, text, reply->length, NULL, 0) &&
           io_send(worker->channel, kept, reply->kept_length, NULL, 0);
}

static void close_run(struct job_run *run)
{
    for (enum side side = 0; side < SIDES; side++)
        job_files_close(&run->sides[side].files);
    io_close(&run->file_store);
    json_decref(run->sources);
    json_decref(run->kept);
    arena_release(&run->arena);
}

/* Does not wait: the last init tears down its namespaces while the next job runs. */
static void reap_inits(void)
{
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

/* Keeps a warm sandbox while no job comes. Returns false if the worker can take no more. */
static bool await_job(struct worker *worker)
{
    struct warm_sandbox *warm = &worker->warm;
    struct pollfd fds[] = {{worker->channel, POLLIN, 0}, {-1, POLLPRI, 0}};
    while (worker->warms && system_poll(fds, 1, IDLE_BEFORE_WARMING) && !fds[0].revents) {
        reap_inits();
        if (!ready_network(worker))
            return false;
        prepare_to_launch(worker);
        if (!warm->pid)
            warm_sandbox_build(warm, &worker->runner.machine, worker->batch_policy,
                               worker->kind == WORKER_OFFLINE);
        fds[1].fd = warm->mount_table;
        if (!warm->pid || (system_poll(fds, COUNT(fds), NEVER) && !fds[1].revents))
            break;
        /* It would keep a file system in use that the host has unmounted. */
        warm_sandbox_discard(warm);
    }
    return true;
}

/* Returns false when the channel is closed, or this worker can take no more jobs. */
static bool serve(struct worker *worker)
{
    AUTO_ARENA struct arena arena = {0};
    __attribute__((cleanup(close_run))) struct job_run run = {
        .worker = worker,
        .sides = {{.files = JOB_FILES_NONE}, {.files = JOB_FILES_NONE}},
        .copy.fd = -1,
        .file_store = -1};
    struct outcome outcome = {0};
    struct request_header header;
    if (!io_receive(worker->channel, &header, sizeof header, &run.file_store, 1))
        return false;
    char *text = arena_alloc(&arena, header.length + header.sources_length, 1);
    if (!io_receive(worker->channel, text, header.length + header.sources_length, NULL, 0))
        return false;
    struct line line = {.text = text, .length = header.length};
    json_auto_t *object = job_parse(&line, &outcome.error);
    run.line = header.line;
    run.id = job_id_text(&run.arena, &line, object);
    run.kept = run.file_store >= 0 ? json_object() : NULL;
    if (header.sources_length > 0)
        run.sources = json_loadb(text + header.length, header.sources_length, 0, NULL);
    arena_release(&arena);
    worker->needs_trim |= header.length > LARGE_BYTES;
    if (!take_job(&run, object, &outcome))
        return false;
    reap_inits();
    return true;
}

/* A worker has its own process group, so terminal signals reach it only through its parent. */
static bool set_up(struct worker *worker, size_t slot, struct error *error)
{
    struct arena *arena = &worker->arena;
    struct policy_request pin = {0};
    AUTO_CLOSE int in = open("/dev/null", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int out = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (in < 0 || out < 0 || dup2(in, STDIN_FILENO) < 0 || dup2(out, STDOUT_FILENO) < 0 ||
        setpgid(0, 0) < 0)
        return fail_errno(error, "cannot set up a worker");
    if (worker->batch->cores.count > 0)
        vec_push(arena, &pin.overrides,
                 (struct override){KEY_CPUSET,
                                   text_format(arena, "%d", worker->batch->cores.items[slot]),
                                   "--pin"});
    worker->layers.jobs_began = worker->batch->began;
    add_job_writable_dirs(arena, &worker->batch->policy, &worker->layers);
    /* File timestamps can lag by a clock tick, and no job's write may look older than the batch. */
    nanos lag = worker->batch->began + LONGEST_TICK - clock_read(CLOCK_REALTIME);
    if (worker->layers.job_writable_dirs.count > 0 && lag > 0 &&
        !system_poll(NULL, 0, smaller(lag, LONGEST_TICK)))
        return fail_errno(error, "cannot set up a worker");
    return runner_open(arena, all_features, &worker->runner, error) &&
           layers_add(arena, &pin, &worker->layers, error) &&
           (worker->batch_policy =
                stack_policy(arena, worker, &(struct policy_request){0}, NULL, error));
}

_Noreturn void worker_main(const struct batch *batch, size_t slot, enum worker_kind kind,
                           pid_t parent, int channel)
{
    struct worker worker = {.batch = batch,
                            .kind = kind,
                            .channel = channel,
                            .warms = slot < WARM_SLOTS,
                            .warm = WARM_SANDBOX_NONE,
                            .root_template = ROOT_TEMPLATE_INIT,
                            .layers = batch->layers,
                            .needs_trim = true};
    struct error error = {0};
    if (!set_up(&worker, slot, &error)) {
        error_print(&error);
        _exit(EXIT_SBX_FAILED);
    }
    if (kind == WORKER_OFFLINE &&
        !worker_setup_new_network(worker.runner.machine.root_caller, &worker.network))
        _exit(decline(&worker, ANSWER_UNSUPPORTED) ? 0 : EXIT_SBX_FAILED);
    if (kind == WORKER_OFFLINE)
        worker.runner.machine.on_host_network = parent;
    /* Last, since a change of credentials can clear PR_SET_PDEATHSIG. */
    if (!worker_setup_die_with_parent(parent))
        _exit(EXIT_SBX_FAILED);
    while (await_job(&worker) && serve(&worker))
        continue;
    warm_sandbox_discard(&worker.warm);
    while (wait(NULL) > 0)
        continue;
    _exit(0);
}
