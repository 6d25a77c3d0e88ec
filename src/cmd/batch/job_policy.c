/* Stacks a job's settings on the batch's policy. Runs in a worker. */
#include "cmd/batch/worker_state.h"

#include "backend/backend.h"
#include "cmd/batch/job_step.h"
#include "plan/glob_expand.h"

#include <inttypes.h>

#define INTERACTOR_EXTRA_TIME (2 * SECOND)

/* Refuses a policy file that an earlier job may have written. */
static bool check_unmodified(struct arena *arena, const struct policy_layers *layers,
                             const char *path, struct error *error)
{
    struct resolved found = path_resolve(arena, "/", path);
    return writable_dirs_check_unmodified(layers, &found, error);
}

void job_policy_add_writable_dirs(struct arena *arena, const struct policy *policy,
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

/* Works on copies, since the worker's own settings outlive `arena`. Clears `mistake_hint`, because
 * a pattern that stops matching is not an error. */
static bool match_again(struct arena *arena, struct policy_layers *layers, struct error *error)
{
    settings stack = {0};
    vec_each (item, &layers->stack) {
        struct setting *setting = *item;
        if (setting->pattern) {
            setting = arena_alloc(arena, 1, sizeof *setting);
            *setting = **item;
            setting->matches = (strings){0};
            setting->mistake_hint = NULL;
        }
        vec_push(arena, &stack, setting);
    }
    layers->stack = stack;
    return pattern_expand(arena, layers, 0, error);
}

/* The rules for the batch's own files come last, so that no job can override them. A command that
 * could write to the job file could give itself any policy. */
const struct policy *job_policy_stack(struct arena *arena, const struct worker *worker,
                                      const struct policy_request *request, const char *private_dir,
                                      struct error *error)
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
    if (!request->step && worker->batch->matches_for_each_job && !match_again(arena, layers, error))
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
        job_policy_add_writable_dirs(arena, policy, layers);
    return valid ? policy : NULL;
}

const struct policy *job_policy_of_batch(struct arena *arena, const struct worker *worker,
                                         struct error *error)
{
    return worker->batch->matches_for_each_job
               ? job_policy_stack(arena, worker, &(struct policy_request){0}, NULL, error)
               : worker->batch_policy;
}

/* `files` needs a tmpfs at the working directory, which only the stacked policy can name. */
static bool choose_policy(struct job_run *run, struct job_side *side, struct error *error)
{
    const struct policy_request *request = &side->job.arguments.request;
    side->policy = request->policies.count + request->overrides.count == 0 && !request->step
                       ? job_policy_of_batch(&run->arena, run->worker, error)
                       : job_policy_stack(&run->arena, run->worker, request, NULL, error);
    if (side->policy && side->job.files && backend_preferred(side->policy)->mounts)
        side->policy = job_policy_stack(&run->arena, run->worker, request,
                                        policy_workdir(&run->arena, side->policy), error);
    return side->policy != NULL;
}

/* When both sides wait, the command's time has to run out first. */
static bool outlast_command(struct job_run *run, struct error *error)
{
    const struct job_side *command = &run->sides[SIDE_COMMAND];
    struct job_side *interactor = &run->sides[SIDE_INTERACTOR];
    nanos timeout = policy_number(command->policy, KEY_TIMEOUT);
    nanos grace = policy_number(command->policy, KEY_GRACE);
    if (timeout > UNLIMITED / 4 || job_field(command->job.interactor, "timeout"))
        return true;
    timeout += (grace > UNLIMITED / 4 ? 0 : grace) + INTERACTOR_EXTRA_TIME;
    if (policy_number(interactor->policy, KEY_TIMEOUT) >= timeout)
        return true;
    vec_push(&run->arena, &interactor->job.arguments.request.overrides,
             (struct override){KEY_TIMEOUT,
                               text_format(&run->arena, "%" PRId64 "ms", timeout / MILLISECOND),
                               "timeout"});
    return choose_policy(run, interactor, error);
}

bool job_read_sides(struct job_run *run, json_t *object, struct error *error)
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
