/* Runs the command once with its changes discarded; see learn.h. */
#include "cmd/learn/learn.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path_directories.h"
#include "features/packages/package_cache.h"
#include "plan/trust.h"
#include "run/supervisor.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_TRIALS = 500
};

/* A key that is not a list is set once, and a `read` at or beneath a `write` would undo it. */
static bool supersedes(const struct candidate *added, const struct candidate *old)
{
    const struct policy_line *line = &added->line;
    if (line->key == KEY_WRITE)
        return old->line.key == KEY_READ && *old->line.value &&
               path_within(old->line.value, line->value);
    return line->key == old->line.key && !key_get(line->key)->list &&
           (added->added_in == old->added_in ? added > old : added->added_in > old->added_in);
}

bool candidate_applies(const struct learner *learner, const struct candidate *candidate)
{
    if (candidate->state != CANDIDATE_ADDED && candidate->state != CANDIDATE_FIXED)
        return false;
    vec_each (other, &learner->candidates)
        if (other->state == CANDIDATE_ADDED && supersedes(other, candidate))
            return false;
    return true;
}

policy_lines learner_lines(struct arena *arena, const struct learner *learner)
{
    policy_lines lines = {0};
    vec_each (candidate, &learner->candidates)
        if (candidate_applies(learner, candidate))
            vec_push(arena, &lines, candidate->line);
    return lines;
}

/* Checks the plan that is about to be launched, so that no waiver or fallback can keep a change. */
static bool check_discards(void *state, struct supervisor *s)
{
    struct trial *trial = state;
    const struct plan *plan = s->plan;
    struct error *error = &s->outcome->error;
    if (!plan->backend->mounts)
        return fail(error,
                    "learn discards the command's changes with overlay mounts, which the %s back "
                    "end cannot make; `sbx doctor` says what this machine lacks, and "
                    "`sbx --explain-denials` needs none",
                    plan->backend->name);
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_WRITE &&
            !(trial->copies && path_within(mount->source, trial->copies)))
            return fail(error, "learn cannot discard changes to %s; make it read-only with -r",
                        mount->path);
    trial->plan = plan;
    return true;
}

static const struct feature discard_check = {.prepare = check_discards};

static bool make_copies_directory(struct trial *trial, struct error *error)
{
    const char *parent = getenv("TMPDIR");
    char *path =
        path_join(&trial->arena, parent && *parent == '/' ? parent : "/tmp", "sbx-learn.XXXXXX");
    AUTO_UMASK mode_t callers = path_own_umask();
    if (!mkdtemp(path))
        return fail_errno(error, "cannot make %s; set TMPDIR", path);
    trial->copies = path_resolve(&trial->arena, "/", path).path;
    return true;
}

static bool copy_file(const struct resolved *found, const char *copy)
{
    AUTO_CLOSE int from = path_open(AT_FDCWD, found->path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    AUTO_CLOSE int to = from < 0 ? -1 : open(copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    char block[1 << 16];
    ssize_t length = -1;
    while (to >= 0 && (length = read(from, block, sizeof block)) > 0)
        if (!io_write_all(to, block, (size_t)length))
            return false;
    return length == 0 && fchmod(to, found->status.st_mode & 0777) == 0;
}

/* An overlay needs a directory, so a writable file is replaced by a mount of a copy. */
static bool mount_copy(struct trial *trial, const struct setting *setting, settings *mounts,
                       bool *replaced)
{
    struct arena *arena = &trial->arena;
    struct error *error = &trial->outcome.error;
    struct resolved found =
        path_resolve(arena, "/", path_join(arena, trial->layers.project, setting->text));
    strings writable_dirs = writable_dirs_of(arena, &trial->layers, &trial->policy);
    /* `write` on a .git file grants the repository that the file names, so do not copy it. */
    *replaced = !found.missing && S_ISREG(found.status.st_mode) &&
                !(setting->key == KEY_WRITE && text_equal(path_name(found.path), ".git"));
    if (!*replaced)
        return true;
    if (!writable_dirs_check_links(&writable_dirs, &found, NULL, error) ||
        (!trial->copies && !make_copies_directory(trial, error)))
        return false;
    struct setting *mount = arena_alloc(arena, 1, sizeof *mount);
    *mount = *setting;
    mount->key = KEY_MOUNT;
    mount->text = text_format(arena, "%s/%zu", trial->copies, mounts->count);
    mount->second = setting->key == KEY_MOUNT ? setting->second : found.path;
    mount->writable = true;
    vec_push(arena, mounts, mount);
    return copy_file(&found, mount->text) || fail_errno(error, "cannot copy %s", found.path);
}

static bool discard_changes(struct trial *trial, struct policy *policy)
{
    struct arena *arena = &trial->arena;
    struct policy_layers *layers = arena_alloc(arena, 1, sizeof *layers);
    *layers = *policy->layers;
    layers->discards_writes = true;
    policy->layers = layers;

    settings writes = {0};
    settings mounts = {0};
    for (enum key_id key = KEY_WRITE; key <= KEY_MOUNT; key++)
        vec_each (item, &policy->values[key]) {
            bool replaced = false;
            if ((key == KEY_WRITE || (*item)->writable) &&
                !mount_copy(trial, *item, &mounts, &replaced))
                return false;
            if (!replaced)
                vec_push(arena, key == KEY_WRITE ? &writes : &mounts, *item);
        }
    policy->values[KEY_WRITE] = writes;
    policy->values[KEY_MOUNT] = mounts;
    return true;
}

/* The file's own lines were checked for trust at the start, and each added one has been judged. */
static bool load_policy(const struct learner *learner, struct trial *trial)
{
    struct arena *arena = &trial->arena;
    struct error *error = &trial->outcome.error;
    struct policy_request request = learner->arguments->request;
    struct policy_file edited = learner->file;
    policy_lines lines = learner_lines(arena, learner);
    request.edited = &edited;
    if (learner->step_is_new && lines.count == 0)
        request.step = NULL;
    return policy_edit(arena, edited.path, learner->file.content, request.step, &lines,
                       &edited.content, error) &&
           trust_load(arena, &request, true, &trial->layers, &trial->policy, error);
}

static void launch(struct learner *learner, struct trial *trial, enum observation observation)
{
    struct arena *arena = &trial->arena;
    struct run_options options = learner->options;
    const struct policy *provided =
        packages_provide(arena, &learner->runner, &trial->policy, &options, &trial->outcome);
    if (!provided)
        return;
    struct policy *policy = arena_alloc(arena, 1, sizeof *policy);
    *policy = *provided;
    options.notify = NULL;
    options.own_feature = &discard_check;
    options.own_state = trial;
    options.explain_denials = observation != OBSERVE_NOTHING;
    options.audit.lists_paths = observation != OBSERVE_NOTHING;
    if (discard_changes(trial, policy))
        run(arena, &learner->runner, policy, &options, &trial->outcome);
    if (trial->copies && !path_remove_tree(AT_FDCWD, trial->copies))
        error_add(learner->error, true, "cannot remove %s", trial->copies);
}

void trial_free(struct trial *trial)
{
    if (trial)
        arena_release(&trial->arena);
}

enum trial_result trial_run(struct learner *learner, enum observation observation)
{
    if (learner->trials++ == MAX_TRIALS) {
        error_add(learner->error, false,
                  "no result after %d runs; does the command ask for something new each time?",
                  MAX_TRIALS);
        return TRIAL_STOP;
    }
    if (learner->last != learner->untightened)
        trial_free(learner->last);
    struct trial *trial = learner->last = arena_alloc(learner->arena, 1, sizeof *trial);
    const struct outcome *outcome = &trial->outcome;
    if (load_policy(learner, trial))
        launch(learner, trial, observation);

    learner->stop_signal = outcome->interrupted ? SIGINT : outcome->stop_signal;
    if (learner->stop_signal || learner->error->count > 0)
        return TRIAL_STOP;
    if (outcome->verdict == VERDICT_ERROR || !trial->plan)
        return TRIAL_REFUSED;
    trial->hidden = sensitive_find_hidden(trial->plan);
    if (learner->options.notify)
        say("run %u: %s", learner->trials,
            outcome->verdict == VERDICT_OK ? "passed" : outcome->message);
    return outcome->verdict == VERDICT_OK ? TRIAL_PASSED : TRIAL_FAILED;
}
