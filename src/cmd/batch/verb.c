/* sbx batch: parses the options, opens the files and starts the scheduler. Runs in the batch's main
 * process, and trusts the caller. */
#include "cmd/verbs.h"

#include "backend/backend.h"
#include "base/io.h"
#include "cmd/batch/job_scheduler.h"
#include "features/features.h"
#include "features/packages/package_cache.h"
#include "plan/trust.h"
#include "policy/units.h"
#include "run/audit_file.h"
#include "run/cgroup.h"
#include "run/open_host_file.h"
#include "run/supervisor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    OWN_JOBS,
    OWN_KEEP_ORDER,
    OWN_PIN,
    OWN_RESUME,
    MAX_SLOTS = 1024
};

static const struct run_option own_options[] = {
    [OWN_JOBS] = {"jobs", 'j', "N", "run N jobs at once"},
    [OWN_KEEP_ORDER] = {"keep-order", 0, NULL, "write the reports in the order of the jobs"},
    [OWN_PIN] = {"pin", 0, NULL, "give each running job a core of its own"},
    [OWN_RESUME] = {"resume", 0, "FILE", "add each report to FILE, and skip the ids that it has"},
    {0},
};

static bool read_options(struct batch *batch, struct error *error)
{
    static const struct {
        enum option_id id;
        const char *instead;
    } misplaced[] = {
        {OPTION_SHELL, "give each job a command"},
        {OPTION_STDOUT, "give each job a file of its own"},
        {OPTION_STDERR, "give each job a file of its own"},
        {OPTION_ANNOTATE, "read the reports"},
        {OPTION_GITHUB_OUTPUT, "read the reports"},
        {OPTION_DRY_RUN, "use `sbx explain`"},
        {OPTION_FORMAT, "use `sbx explain`"},
    };
    const struct arguments *arguments = &batch->arguments;
    for (size_t i = 0; i < COUNT(misplaced); i++)
        if (arguments->values[misplaced[i].id])
            error_add(error, false, "batch does not take --%s; %s",
                      arguments_option(misplaced[i].id)->name, misplaced[i].instead);
    if (arguments->words.count > 1)
        error_add(error, false,
                  "batch reads one file of jobs, but \"%s\" follows it; cat joins them",
                  arguments->words.items[1]);
    int slots = 1;
    if (arguments->verb_values[OWN_JOBS])
        arguments_number("-j", arguments->verb_values[OWN_JOBS], 1, MAX_SLOTS, &slots, error);
    if (arguments->verb_values[OWN_RESUME] && arguments->values[OPTION_REPORT] &&
        !text_equal(arguments->values[OPTION_REPORT], "-"))
        error_add(error, false,
                  "--report would lose the reports of the jobs that --resume skips; the file of "
                  "--resume has them all, so leave --report out");
    batch->began = clock_read(CLOCK_REALTIME);
    batch->slots = (size_t)slots;
    return error->count == 0;
}

static bool choose_cores(struct arena *arena, struct batch *batch, struct error *error)
{
    const struct setting *setting = policy_get(&batch->policy, KEY_CPUSET);
    struct cpu_list listed;
    if (!batch->arguments.verb_values[OWN_PIN])
        return true;
    if (setting && !units_parse_cpus(setting->text, &listed, error))
        return false;
    for (size_t cpu = 0; cpu < MAX_CPUS && batch->cores.count < batch->slots; cpu++)
        if ((!setting || listed.has[cpu]) && machine_has_cpu(cpu))
            vec_push(arena, &batch->cores, (int)cpu);
    return batch->cores.count == batch->slots ||
           fail(error, "--pin: -j %zu needs a core for each job, and there are %zu; lower -j",
                batch->slots, batch->cores.count);
}

/* Has workers close `fd`, and protects its file from the jobs. Given the `path` that it was opened
 * by, the links on the way to the file are protected too. */
static bool add_own_file(struct arena *arena, struct batch *batch, int fd, const char *path,
                         const char *role, struct error *error)
{
    struct own_file file = {.role = role};
    vec_push(arena, &batch->parent_fds, fd);
    if (fstat(fd, &file.status) < 0)
        return fail_errno(error, "cannot use %s", role);
    if (S_ISDIR(file.status.st_mode))
        return fail(error, "%s is a directory", role);
    const char *other = batch_role_of(batch, &file.status);
    if (other)
        return fail(error, "%s is also %s; choose another file", role, other);
    if (!(S_ISREG(file.status.st_mode) || S_ISFIFO(file.status.st_mode)) ||
        !(file.path = io_path_of(arena, fd)))
        return true;
    if (path && !path_within(path, "/dev"))
        file.path = path_join(arena, batch->layers.cwd, path);
    vec_push(arena, &batch->own_files, file);
    overwrite_add_file(arena, &batch->inputs, file.path, role);
    return true;
}

/* The job file is trusted like a policy: it may be a link, or a FIFO that a judge writes to.
 */
static bool open_jobs(struct arena *arena, struct batch *batch, struct scheduler *s,
                      struct error *error)
{
    const strings *words = &batch->arguments.words;
    const char *path =
        words->count > 0 && !text_equal(words->items[0], "-") ? words->items[0] : NULL;
    if (path && (s->lines.fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY)) < 0)
        return fail_errno(error, "cannot read the jobs in %s", path);
    struct stat status;
    if (fstat(s->lines.fd, &status) < 0)
        return fail_errno(error, "cannot use the job file");
    vec_each (setting, &batch->layers.stack)
        batch->matches_for_each_job |= (*setting)->pattern && !S_ISREG(status.st_mode);
    return add_own_file(arena, batch, s->lines.fd, path, "the job file", error);
}

static struct run_options describe_inputs(const struct batch *batch)
{
    return (struct run_options){.files = {batch->arguments.values[OPTION_STDIN]},
                                .streams = {-1, -1, -1},
                                .report_fd = -1,
                                .inputs = batch->inputs};
}

static bool open_resume_file(struct arena *arena, struct batch *batch, struct scheduler *s,
                             struct error *error)
{
    const char *name = batch->arguments.verb_values[OWN_RESUME];
    struct run_options options = describe_inputs(batch);
    return !name || (overwrite_check(arena, &batch->layers, &batch->policy, &options, "--resume",
                                     name, error) &&
                     resume_file_open(arena, batch, name, &s->resume_file, error) &&
                     add_own_file(arena, batch, fileno(s->resume_file.file), NULL,
                                  "the file of --resume", error));
}

/* Each job opens the log again, to append to it. A resumed batch keeps the earlier records. */
static bool open_audit_log(struct arena *arena, struct batch *batch, struct error *error)
{
    struct run_options options = describe_inputs(batch);
    struct report_file log;
    options.audit.file = batch->arguments.values[OPTION_AUDIT];
    options.audit.shared = batch->arguments.verb_values[OWN_RESUME] != NULL;
    return !options.audit.file ||
           (overwrite_check(arena, &batch->layers, &batch->policy, &options, "--audit",
                            options.audit.file, error) &&
            audit_file_open(arena, &batch->layers, &batch->policy, &options, &log, error) &&
            add_own_file(arena, batch, log.fd, NULL, "the audit log", error));
}

/* If the output is the file of --resume, each report is written only once. */
static bool open_reports(struct arena *arena, struct batch *batch, struct scheduler *s,
                         struct error *error)
{
    const char *name = batch->arguments.values[OPTION_REPORT];
    struct report_file reports = {.fd = STDOUT_FILENO};
    struct run_options no_streams = describe_inputs(batch);
    struct stat status;
    const char *role = name && !text_equal(name, "-") && stat(name, &status) == 0
                           ? batch_role_of(batch, &status)
                           : NULL;
    if (role)
        return fail(error, "--report would empty %s: %s is also %s; choose another file", role,
                    name, role);
    if ((name || batch->arguments.values[OPTION_REPORT_FD]) &&
        !report_open_requested(arena, &batch->arguments, &batch->layers, &batch->policy,
                               &no_streams, &reports, error))
        return false;
    bool twice = s->resume_file.file && hostfile_same(reports.fd, fileno(s->resume_file.file));
    s->report_queue = report_queue_make(arena, batch, twice ? -1 : reports.fd);
    s->report_queue.keep_order = batch->arguments.verb_values[OWN_KEEP_ORDER] != NULL;
    s->to_terminal = isatty(reports.fd);
    return twice || add_own_file(arena, batch, reports.fd, NULL, "the report file", error);
}

/* sbx can use a cgroup in which it is alone by moving out of it, but only before it forks workers.
 * cgroup_create does that, and cgroup_remove undoes it. On failure, each job tries for itself. */
static int vacate_cgroup(struct arena *arena, struct batch *batch, struct plan *plan)
{
    struct machine *machine = arena_alloc(arena, 1, sizeof *machine);
    struct plan_request *request = arena_alloc(arena, 1, sizeof *request);
    struct error ignored = {0};
    *machine = machine_here();
    if (!backend_choose(arena, &batch->policy, request, machine, plan, &ignored) ||
        !plan->cgroup_path || !plan->cgroup.occupied)
        return -1;
    int group = cgroup_create(plan, &ignored);
    vec_push(arena, &batch->parent_fds, group);
    return group;
}

static bool open_questions(struct arena *arena, struct batch *batch, struct scheduler *s,
                           struct error *error)
{
    const char *how = batch->arguments.values[OPTION_ASK];
    return !how || !text_equal(how, ASK_TERMINAL) ||
           question_queue_open(arena, &s->questions, &batch->ask_delegate, error);
}

static bool conclude(struct arena *arena, const struct batch *batch, struct scheduler *s)
{
    int signo = s->error.count == 0 ? s->pool.stop_signal : 0;
    progress_erase(&s->progress);
    error_print(&s->error);
    if (signo)
        say("stopped by signal %d (%s); no later job was started", signo, strsignal(signo));
    if (s->progress.with_warnings)
        say("warning: %" PRIu64 " job%s had warnings; see \"warnings\" in the reports",
            s->progress.with_warnings, s->progress.with_warnings == 1 ? "" : "s");
    if (!batch->arguments.values[OPTION_QUIET])
        say("%s", progress_text(arena, &s->progress));
    return !signo && !s->error.count && !s->progress.verdicts[VERDICT_ERROR] &&
           !s->progress.verdicts[VERDICT_CANCELLED];
}

static bool run_batch(struct arena *arena, struct batch *batch, struct scheduler *s,
                      struct error *error)
{
    struct plan plan;
    const char *terminal = getenv("TERM");
    s->progress.live = !batch->arguments.values[OPTION_QUIET] && isatty(STDERR_FILENO) &&
                       !isatty(s->lines.fd) && terminal && !text_equal(terminal, "dumb");
    if (!backend_preferred(&batch->policy)->isolates)
        say("the back end is none: nothing is isolated");
    if ((s->signals = supervisor_watch_signals()) < 0)
        return fail_errno(error, "cannot watch signals");
    vec_push(arena, &batch->parent_fds, s->signals);
    struct runner runner = {machine_here(), arena, s->signals, all_features};
    struct run_options options;
    if (dependency_first_missing(&batch->policy) &&
        (!arguments_for_run(arena, &batch->arguments, &options, error) ||
         !packages_provide_layers(arena, &runner, &batch->layers, &batch->policy, &options, error)))
        return false;
    int group = vacate_cgroup(arena, batch, &plan);
    bool began =
        pool_open(arena, batch, &s->pool, error) && resume_file_load(&s->resume_file, error);
    if (began)
        scheduler_run(arena, s);
    pool_close(&s->pool);
    if (group >= 0)
        cgroup_remove(&plan, &group);
    return began && conclude(arena, batch, s);
}

static bool batch_main(struct arena *arena, const struct arguments *arguments, struct error *error)
{
    struct batch batch = {.arguments = *arguments};
    struct scheduler s = {
        .lines.fd = STDIN_FILENO, .pool.owner = &s, .progress.resumed = &s.queue.resumed};
    job_queue_open(&s.queue);
    bool succeeded =
        read_options(&batch, error) &&
        trust_load(arena, &arguments->request, false, &batch.layers, &batch.policy, error) &&
        choose_cores(arena, &batch, error) && open_questions(arena, &batch, &s, error) &&
        open_jobs(arena, &batch, &s, error) && open_resume_file(arena, &batch, &s, error) &&
        open_reports(arena, &batch, &s, error) && open_audit_log(arena, &batch, error) &&
        run_batch(arena, &batch, &s, error);
    scheduler_release(&s);
    if (batch.ask_delegate)
        io_close(&batch.ask_delegate);
    return succeeded;
}

const struct parsed_verb verb_batch = {
    {"batch", NULL, "[OPTION...] [FILE]", "run many jobs: JSON Lines in, reports out"},
    .act = batch_main,
    .options = own_options,
    .takes_policy = true};
