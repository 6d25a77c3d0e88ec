/* One run, from a policy to an outcome; see run.h. Runs in the supervisor. */
#include "run/run.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path_directories.h"
#include "plan/sbx_state_dirs.h"
#include "run/audit_file.h"
#include "run/open_host_file.h"
#include "run/supervisor.h"

#include <errno.h>
#include <unistd.h>

enum {
    MAX_ATTEMPTS = 20
};

bool runner_open(struct arena *arena, const struct feature *const *features, struct runner *runner,
                 struct error *error)
{
    *runner = (struct runner){machine_here(), arena, supervisor_watch_signals(), features};
    return runner->signals >= 0 || fail_errno(error, "cannot watch signals");
}

/* Records that a feature failed. Returns false if planning again cannot help, because there is no
 * fallback or the failure was already recorded. */
static bool note_failure(struct machine *machine, size_t backend, enum fallback_reason reason,
                         const char *cause)
{
    const char **known[] = {
        [FALLBACK_NONE] = NULL,
        [FALLBACK_BACKEND] = &machine->broken[backend],
        [FALLBACK_OVERLAY] = &machine->no_overlay,
        [FALLBACK_ID_MAP] = &machine->no_id_map,
        [FALLBACK_CGROUP] = &machine->no_cgroup,
        [FALLBACK_ROOT_TEMPLATE] = &machine->no_root_template,
    };
    if ((size_t)reason >= COUNT(known) || !known[reason] || *known[reason])
        return false;
    *known[reason] = cause;
    return true;
}

/* mkdir -p that follows no link. Root gives each new directory to the owner of the one above. */
static int make_directory(struct arena *arena, const char *path, mode_t mode)
{
    int fd = path_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    AUTO_CLOSE int parent = make_directory(arena, path_parent(arena, path), mode);
    const char *name = path_name(path);
    struct stat above;
    if (parent < 0 || fstat(parent, &above) < 0 ||
        (mkdirat(parent, name, mode) < 0 && errno != EEXIST) ||
        (mode != S_IRWXU && geteuid() == 0 && above.st_uid != 0 &&
         fchownat(parent, name, above.st_uid, above.st_gid, AT_SYMLINK_NOFOLLOW) < 0))
        return -1;
    return path_open(parent, name, O_PATH | O_DIRECTORY, 0);
}

static bool make_directories(const struct plan *plan, struct error *error)
{
    vec_each (creation, &plan->view.creations) {
        AUTO_UMASK mode_t callers = path_own_umask();
        if (!creation->is_state)
            umask(callers);
        AUTO_CLOSE int fd =
            make_directory(plan->arena, creation->path, creation->is_state ? S_IRWXU : 0777);
        if (fd < 0)
            return fail_errno(error, "cannot make %s", creation->path);
    }
    vec_each (rule, &plan->view.asked)
        if (rule->setting && rule->setting->key == KEY_CACHE)
            return state_label_project(plan->arena, plan->policy->layers, error);
    return true;
}

static bool cancelled_already(struct arena *arena, const struct runner *runner,
                              struct outcome *outcome)
{
    for (int signo; (signo = system_next_signal(runner->signals));)
        if (supervisor_stops_on(signo) && !outcome->stop_signal)
            outcome->stop_signal = signo;
    if (outcome->stop_signal)
        outcome_judge(arena, outcome);
    return outcome->stop_signal;
}

static struct plan_request *make_request(struct arena *arena, const struct run_options *options)
{
    struct plan_request *request = arena_alloc(arena, 1, sizeof *request);
    *request = (struct plan_request){.argv = options->argv,
                                     .redirects = options->redirects,
                                     .compat = options->compat,
                                     .verbose = options->trace != NULL,
                                     .lists_changes = options->changes != LIST_NOTHING,
                                     .asks = options->ask != NULL,
                                     .overlay_state = options->overlay_state,
                                     .shared_netns = options->shared_netns,
                                     .artifacts = options->artifacts,
                                     .audited = audit_is_wanted(&options->audit),
                                     .report_remade = options->report_remade,
                                     .report = hostfile_is_regular(options->report_fd)
                                                   ? io_path_of(arena, options->report_fd)
                                                   : NULL};
    return request;
}

void run(struct arena *arena, struct runner *runner, const struct policy *policy,
         const struct run_options *options, struct outcome *outcome)
{
    __attribute__((cleanup(streams_close))) struct streams streams;
    __attribute__((cleanup(audit_file_close))) struct report_file audit_file = {.fd = -1};
    struct supervisor s = {.arena = arena,
                           .options = options,
                           .features = runner->features,
                           .layers = policy->layers,
                           .writable_dirs = writable_dirs_of(arena, policy->layers, policy),
                           .streams = &streams,
                           .outcome = outcome,
                           .audit_file = &audit_file,
                           .signals = runner->signals,
                           .began = clock_now(),
                           .policy = policy};
    struct plan_request *request = make_request(arena, options);
    *outcome = (struct outcome){0};
    if (!streams_open_inputs(&s, request) ||
        !audit_file_open(arena, policy->layers, policy, options, &audit_file, &outcome->error))
        return;
    request->audit_log = audit_file.path;
    const struct setting *missing = dependency_first_missing(policy);
    if (missing) {
        setting_error(&outcome->error, missing, "this verb cannot install or unpack it");
        return;
    }

    for (const struct feature *const *hooks = s.features; hooks && *hooks; hooks++)
        if ((*hooks)->begin)
            (*hooks)->begin(&s);
    for (int attempt = 1;; attempt++) {
        struct plan *plan = arena_alloc(arena, 1, sizeof *plan);
        s.plan = plan;
        /* The outputs are emptied only once there is a plan, and not again for the next. */
        if (!backend_choose(arena, policy, request, &runner->machine, plan, &outcome->error) ||
            cancelled_already(arena, runner, outcome) || !make_directories(plan, &outcome->error) ||
            (attempt == 1 && !streams_open_outputs(&s)))
            return;
        attempt_trace(&s, "planned");
        enum fallback_reason fallback_reason = attempt_run(s);
        if (fallback_reason == FALLBACK_NONE)
            return;
        /* A warm sandbox or a socket that went away says nothing about the machine, and the next
         * attempt does without it. */
        bool again = fallback_reason == FALLBACK_WARM_SANDBOX ||
                             (s.plan->backend->is_stale && s.plan->backend->is_stale(s.plan))
                         ? attempt < MAX_ATTEMPTS
                         : note_failure(&runner->machine, s.plan->backend->id, fallback_reason,
                                        text_copy(runner->arena, outcome->error.text));
        if (!again)
            return;
        attempt_trace(&s, outcome->error.text);
        *outcome =
            (struct outcome){.stop_signal = outcome->stop_signal, .warnings = outcome->warnings};
    }
}
