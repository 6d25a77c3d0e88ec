/* A batch worker: receives one job at a time, and sends back its report; see worker.h. */
#include "cmd/batch/worker_state.h"

#include "backend/backend.h"
#include "base/io.h"
#include "base/os_compat.h"
#include "cmd/verbs.h"
#include "features/features.h"
#include "plan/file_view.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A worker that gets its jobs sooner than this would gain nothing from a warm sandbox. */
#define IDLE_BEFORE_WARMING (10 * MILLISECOND)

enum {
    LARGE_BYTES = 32 << 10,
    WARM_SLOTS = 16 /* each holds a process and namespaces, which count against the user's limits */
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
    if (worker->network_failed)
        return false;
    if (worker->kind != WORKER_OFFLINE || worker->warm.pid ||
        worker_setup_network_is_untouched(&worker->network))
        return true;
    while (wait(NULL) > 0)
        continue;
    worker->network_failed =
        !worker_setup_network_is_untouched(&worker->network) &&
        !worker_setup_new_network(worker->runner.machine.root_caller, &worker->network);
    return !worker->network_failed;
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
void worker_prepare_to_launch(struct worker *worker)
{
    if (worker->needs_trim)
        worker_setup_trim_heap();
    worker->needs_trim = worker->batch->matches_for_each_job;
    refresh_shared(worker);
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
    bool valid = object && job_read_sides(run, object, &outcome->error);
    for (enum side side = 0; valid && worker->kind == WORKER_OFFLINE && side < SIDES; side++)
        if (run->sides[side].policy && !worker_can_share_netns(run->sides[side].policy))
            return decline(worker, ANSWER_NEEDS_PLAIN_WORKER);
    if (valid && !ready_network(worker)) {
        decline(worker, ANSWER_UNSUPPORTED);
        return false;
    }
    json_auto_t *report = job_execute(run, outcome);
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

/* If the network cannot be replaced, the next job is declined, and goes to another worker. */
static void warm_up(struct worker *worker)
{
    reap_inits();
    if (!ready_network(worker))
        return;
    worker_prepare_to_launch(worker);
    if (worker->warm.pid)
        return;
    AUTO_ARENA struct arena arena = {0};
    struct error ignored = {0}; /* the next job reports it */
    const struct policy *policy = job_policy_of_batch(&arena, worker, &ignored);
    if (policy)
        warm_sandbox_build(&worker->warm, &worker->runner.machine, policy,
                           worker->kind == WORKER_OFFLINE);
}

/* Keeps a warm sandbox while no job comes. Returns false for a signal that stops sbx, which would
 * otherwise cancel the next job. The parent signals a worker only after it has sent it a job. */
static bool await_job(struct worker *worker)
{
    bool will_warm = worker->warms;
    for (;;) {
        struct pollfd fds[] = {{worker->channel, POLLIN, 0},
                               {worker->runner.signals, POLLIN, 0},
                               {worker->warm.mount_table, POLLPRI, 0}};
        if (!system_poll(fds, COUNT(fds), will_warm ? IDLE_BEFORE_WARMING : NEVER))
            return false;
        /* It would keep a file system in use that the host has unmounted. */
        if (fds[2].revents)
            warm_sandbox_discard(&worker->warm);
        if (fds[0].revents)
            return true;
        for (int signo; fds[1].revents && (signo = system_next_signal(worker->runner.signals));)
            if (supervisor_stops_on(signo))
                return false;
        if (will_warm)
            warm_up(worker);
        will_warm = fds[2].revents;
    }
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
    job_policy_add_writable_dirs(arena, &worker->batch->policy, &worker->layers);
    /* File timestamps can lag by a clock tick, and no job's write may look older than the batch. */
    nanos lag = worker->batch->began + LONGEST_TICK - clock_read(CLOCK_REALTIME);
    if (worker->layers.job_writable_dirs.count > 0 && lag > 0 &&
        !system_poll(NULL, 0, smaller(lag, LONGEST_TICK)))
        return fail_errno(error, "cannot set up a worker");
    return runner_open(arena, all_features, &worker->runner, error) &&
           layers_add(arena, &pin, &worker->layers, error) &&
           (worker->batch_policy =
                job_policy_stack(arena, worker, &(struct policy_request){0}, NULL, error));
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
