/* A batch worker: receives one job at a time, runs it, and sends back its report; see worker.h. */
#include "cmd/batch/worker.h"

#include "backend/backend.h"
#include "base/io.h"
#include "base/system.h"
#include "cmd/batch/job.h"
#include "cmd/batch/worker_setup.h"
#include "cmd/verbs.h"
#include "features/features.h"
#include "features/packages/package_cache.h"
#include "plan/file_view.h"
#include "plan/glob_expand.h"
#include "run/report.h"
#include "run/run.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_TICK (10 * MILLISECOND)

enum {
    LARGE_BYTES = 32 << 10
};

struct worker {
    struct arena arena;
    const struct batch *batch;
    enum worker_kind kind;
    int channel;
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

/* The built-in filters allow only the socket families that are checked for leftover state. */
bool worker_can_share_netns(const struct policy *policy)
{
    return policy_number(policy, KEY_NETWORK) == NETWORK_NONE &&
           !dependency_first_missing(policy) && backend_preferred(policy)->own_mounts &&
           policy_number(policy, KEY_SECCOMP) <= SECCOMP_DEFAULT &&
           !policy_get(policy, KEY_ALLOW_SYSCALL) && !policy_get(policy, KEY_CAPABILITIES) &&
           !policy_says_yes(policy, KEY_NESTED);
}

/* The previous init's socket may still be listed in /proc/net/unix. Reap it and check again. */
static bool ready_network(struct worker *worker)
{
    if (worker->kind != WORKER_OFFLINE || worker_setup_network_is_untouched(&worker->network))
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
    strings add_own_file = policy_get(policy, KEY_WRITE) || policy_get(policy, KEY_MOUNT)
                               ? writable_dirs_of(arena, layers, policy)
                               : (strings){0};
    vec_each (directory, &add_own_file)
        vec_push(arena, &layers->job_writable_dirs, *directory);
}

/* The rules for the batch's own files come last, so that no job can override them. A command that
 * could write to the job file could give itself any policy. */
static const struct policy *stack_policy(struct arena *arena, const struct worker *worker,
                                         const struct policy_request *request, struct error *error)
{
    struct policy_layers *layers = arena_alloc(arena, 1, sizeof *layers);
    struct policy *policy = arena_alloc(arena, 1, sizeof *policy);
    struct policy_request guards = {0};
    vec_each (file, &worker->batch->own_files)
        vec_push(arena, &guards.overrides,
                 (struct override){S_ISFIFO(file->status.st_mode) ? KEY_HIDE : KEY_PROTECT,
                                   file->path, file->role});
    *layers = worker->layers;
    if (!layers_add(arena, request, layers, error) || !layers_add(arena, &guards, layers, error) ||
        !pattern_expand(arena, layers, worker->layers.stack.count, error))
        return NULL;
    policy_merge(arena, layers, 0, 0, policy);
    const struct setting *profile = policy_get(policy, KEY_SECCOMP);
    bool valid =
        profile->number != SECCOMP_FILE || check_unmodified(arena, layers, profile->text, error);
    for (size_t i = worker->layers.files.count; valid && i < layers->files.count; i++)
        valid = check_unmodified(arena, layers, layers->files.items[i].path, error);
    if (dependency_first_missing(policy)) /* earlier jobs may have had the same grants */
        add_job_writable_dirs(arena, policy, layers);
    return valid ? policy : NULL;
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

/* `copy` is where the job itself asks for its report. */
static void run_job(struct arena *arena, struct worker *worker, const struct job *job,
                    const struct policy *policy, struct report_file *copy, struct outcome *outcome)
{
    const char *const *values = job->arguments.values;
    struct error *error = &outcome->error;
    struct run_options options;
    if (!check_outputs(worker->batch, job, error) || !choose_options(arena, job, &options, error))
        return;
    options.inputs = worker->batch->inputs;
    if ((values[OPTION_REPORT] || values[OPTION_REPORT_FD]) &&
        !front_open_report(arena, &job->arguments, policy->layers, policy, &options, copy, error))
        return;
    /* Print notices, such as waivers, only for the first job. */
    if (worker->printed_notices || worker->batch->arguments.values[OPTION_QUIET])
        options.notify = NULL;
    worker->printed_notices = true;
    AUTO_CLOSE int input = -1;
    if (job->input) {
        input =
            worker_setup_input_file(json_string_value(job->input), json_string_length(job->input));
        if (input < 0) {
            error_add(error, true, "cannot hold the input");
            return;
        }
        options.streams[STDIN_FILENO] = input;
        json_string_set(job->input, "");
    }
    /* The command is forked from this process, whose heap would count towards its peak memory. */
    if (worker->needs_trim)
        worker_setup_trim_heap();
    worker->needs_trim = false;
    if (!backend_preferred(policy)->isolates && backend_preferred(worker->batch_policy)->isolates)
        say("a job's back end is none: nothing is isolated");
    refresh_shared(worker);
    options.root_template = &worker->root_template;
    options.shared_netns = worker->kind == WORKER_OFFLINE;
    if ((policy = packages_provide(arena, &worker->runner, policy, &options, outcome)))
        run(arena, &worker->runner, policy, &options, outcome);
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

static bool answer(const struct worker *worker, enum answer answer, const struct outcome *outcome,
                   const char *report)
{
    struct reply reply = {answer, outcome->verdict, outcome->warnings.count > 0, strlen(report)};
    return io_send(worker->channel, &reply, sizeof reply, NULL, 0) &&
           io_send(worker->channel, report, reply.length, NULL, 0);
}

static bool take_job(struct worker *worker, uint64_t line, json_t *object, struct outcome *outcome)
{
    AUTO_ARENA struct arena arena = {0};
    struct report_file copy = {.fd = -1};
    struct job job = {0};
    const struct policy_request *request = &job.arguments.request;
    const struct policy *policy = NULL;
    if (object && job_read(&arena, &worker->batch->arguments, object, &job, &outcome->error))
        policy = request->policies.count + request->overrides.count == 0
                     ? worker->batch_policy
                     : stack_policy(&arena, worker, request, &outcome->error);
    if (policy && worker->kind == WORKER_OFFLINE && !worker_can_share_netns(policy))
        return answer(worker, ANSWER_NEEDS_PLAIN_WORKER, outcome, "");
    if (policy && !ready_network(worker)) {
        answer(worker, ANSWER_UNSUPPORTED, outcome, "");
        return false;
    }
    if (policy)
        run_job(&arena, worker, &job, policy, &copy, outcome);

    const char *report = job_report(&arena, job_id(object), line, outcome);
    worker->needs_trim |= strlen(report) > LARGE_BYTES;
    if (copy.fd >= 0)
        deliver_copy(&job, &copy, report);
    if (job.arguments.values[OPTION_SUMMARY])
        say("line %" PRIu64 ": %s", line, report_summary(&arena, outcome));
    return answer(worker, ANSWER_REPORT, outcome, report);
}

/* Returns false when the channel is closed, or this worker can take no more jobs. */
static bool serve(struct worker *worker)
{
    AUTO_ARENA struct arena arena = {0};
    struct outcome outcome = {0};
    struct request_header request_header;
    if (!io_receive(worker->channel, &request_header, sizeof request_header, NULL, 0))
        return false;
    char *text = arena_alloc(&arena, request_header.length, 1);
    if (!io_receive(worker->channel, text, request_header.length, NULL, 0))
        return false;
    json_auto_t *object =
        job_parse(&(struct line){.text = text, .length = request_header.length}, &outcome.error);
    arena_release(&arena);
    worker->needs_trim |= request_header.length > LARGE_BYTES;
    if (!take_job(worker, request_header.line, object, &outcome))
        return false;
    /* Do not wait: the last init tears down its namespaces while the next job runs. */
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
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
           (worker->batch_policy = stack_policy(arena, worker, &(struct policy_request){0}, error));
}

_Noreturn void worker_main(const struct batch *batch, size_t slot, enum worker_kind kind,
                           pid_t parent, int channel)
{
    struct worker worker = {.batch = batch,
                            .kind = kind,
                            .channel = channel,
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
        _exit(answer(&worker, ANSWER_UNSUPPORTED, &(struct outcome){0}, "") ? 0 : EXIT_SBX_FAILED);
    if (kind == WORKER_OFFLINE)
        worker.runner.machine.on_host_network = parent;
    /* Last, since a change of credentials can clear PR_SET_PDEATHSIG. */
    if (!worker_setup_die_with_parent(parent))
        _exit(EXIT_SBX_FAILED);
    while (serve(&worker))
        continue;
    while (wait(NULL) > 0)
        continue;
    _exit(0);
}
