/* Merges the files that both sides changed, for `apply --merge`. Runs in the child of owner_run.
 * git runs in a sandbox, on copies of both sides. It finds the base by the hash that sbx recorded
 * when the session started, so the base is that very content or there is no merge. */
#include "features/overlay/apply.h"

#include "backend/backend.h"
#include "base/path_directories.h"
#include "run/run.h"

#include <inttypes.h>
#include <stdlib.h>

/* Reads a line for each file. For each it prints the number, a word for the result, a newline, the
 * merged text and a NUL. With a filter, a hash from the index is not that of the file. */
static const char script[] =
    "git() { command git -c 'safe.directory=*' -c core.fsmonitor=false \"$@\"; }\n"
    "git rev-parse && t=$(mktemp -d) || exit 1\n"
    "while read -r n id size; do\n"
    "  f=$copies/$n\n"
    "  if ! { cat \"$f.base\" >$t/base 2>/dev/null || { git cat-file blob $id >$t/base &&\n"
    "    git check-attr -z --stdin filter <\"$f.path\" | tr '\\0' '\\n' | tail -n 1 |\n"
    "    grep -qxE 'unspecified|unset'; }; } || [ $(wc -c <$t/base) -ne $size ] ||\n"
    "    [ \"$(git hash-object --no-filters $t/base)\" != $id ]\n"
    "  then echo $n unknown\n"
    "  elif git merge-file -p -q \"$f.host\" $t/base \"$f.session\" >$t/merged\n"
    "  then echo $n merged; cat $t/merged || exit 1\n"
    "  else echo $n overlap; fi\n"
    "  printf '\\0'\n"
    "done";

struct merger {
    struct arena *arena;
    struct layer_plan *plan;
    struct baseline baseline;
    strings copied;
    const char *copies; /* the directory for them */
    struct sandboxed_script call;
    const char **session_ids; /* for each step that git is asked about */
};

/* Returns the item of LAYER_UNCHANGED that records a merge. It is saved before the host is changed.
 * If apply is killed after that, the item shows that the host's file already has the session's
 * edits, which a second merge could repeat. */
static const char *merge_note(const struct merger *m, const struct step *step,
                              const struct buffer *result, const char *session_id)
{
    return text_format(m->arena, MERGE_NOTE "%s %s %s",
                       git_blob_id(m->arena, result, m->baseline.sha256), session_id,
                       step->change->path);
}

static void accept_merge(const struct merger *m, struct step *step, const char *text)
{
    const struct change *change = step->change;
    const struct baseline_file *base = baseline_find(&m->baseline.files, change->path);
    step->refusal = REFUSAL_NONE;
    step->detail = NULL;
    step->merged = text;
    step->merged_mode = change->after.mode == base->mode ? change->before.mode : change->after.mode;
}

static const char *why_unmergeable(const struct merger *m, const struct step *step,
                                   const struct baseline_file *base)
{
    const struct change *change = step->change;
    if (!m->baseline.exists)
        return "the session has no record of the content that it started from";
    if (!base)
        return "git did not track it when the session started, or the session has no record of "
               "the content that it had then";
    if (!base->tracked)
        return "git did not track it when the session started";
    if (!copied_has(&m->copied, base))
        return "the host changed it before the session's command had ended, so sbx cannot tell "
               "which version the session saw";
    if (change->before.mode != change->after.mode && change->before.mode != base->mode &&
        change->after.mode != base->mode)
        return "both sides changed its mode";
    return NULL;
}

static bool write_copy(const struct merger *m, const struct step *step, const char *suffix,
                       const char *bytes, size_t length)
{
    const char *path =
        text_format(m->arena, "%s/%td.%s", m->copies, step - m->plan->steps.items, suffix);
    AUTO_CLOSE int fd = path_make_directories(m->copies, S_IRWXU)
                            ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR)
                            : -1;
    return fd >= 0 && io_write_all(fd, bytes, length);
}

/* Returns why the file cannot be merged, or NULL. */
static const char *prepare(struct merger *m, struct step *step)
{
    AUTO_ARENA struct arena own = {0};
    const struct change *change = step->change;
    const struct baseline_file *base = baseline_find(&m->baseline.files, change->path);
    const char *reason = why_unmergeable(m, step, base);
    struct file_content host;
    struct file_content session;
    if (reason)
        return reason;
    if (!patch_read_side(&own, m->plan->dirs.lower, change->path, &change->before, &host) ||
        !patch_read_side(&own, m->plan->dirs.upper, change->path, &change->after, &session))
        return strerror(errno);
    if (!host.is_text || !session.is_text)
        return "it is not a text file of at most 16 MiB";
    const char *id = git_blob_id(m->arena, &session.bytes, m->baseline.sha256);
    if (strings_sorted_have(&m->plan->layer->lists[LAYER_UNCHANGED],
                            merge_note(m, step, &host.bytes, id))) {
        accept_merge(m, step, text_copy(m->arena, host.bytes.data));
        return NULL;
    }
    if ((base->text && !write_copy(m, step, "base", base->text, strlen(base->text))) ||
        !write_copy(m, step, "host", host.bytes.data, host.bytes.length) ||
        !write_copy(m, step, "session", session.bytes.data, session.bytes.length) ||
        !write_copy(m, step, "path", text_format(&own, "./%s", change->path),
                    strlen(change->path) + 3))
        return strerror(errno);
    ptrdiff_t number = step - m->plan->steps.items;
    m->session_ids[number] = id;
    buffer_format(m->arena, &m->call.input, "%td %s %" PRId64 "\n", number, base->id, base->size);
    return "git gave no result";
}

static void take_result(const struct merger *m, const char *part)
{
    char *word = NULL;
    size_t number = strtoul(part, &word, 10);
    if (number >= m->plan->steps.count || !m->session_ids[number])
        return;
    struct step *step = &m->plan->steps.items[number];
    if (!text_starts(word, " merged\n")) {
        step->detail = text_starts(word, " overlap")
                           ? "both sides changed the same lines"
                           : "neither git nor sbx has the version that the session started from";
        return;
    }
    char *text = strchr(word, '\n') + 1;
    accept_merge(m, step, text);
    vec_push(m->arena, &m->plan->layer->lists[LAYER_UNCHANGED],
             merge_note(m, step, &(struct buffer){.data = text, .length = strlen(text)},
                        m->session_ids[number]));
}

static bool ask_git(struct merger *m, struct error *error)
{
    struct git_repository repository;
    struct buffer output;
    struct error cause = {0};
    m->call.script =
        text_format(m->arena, "copies=%s\n%s", text_shell_word(m->arena, m->copies), script);
    strings_add(m->arena, &m->call.shown, m->plan->layer->tree, m->copies);
    if (git_find(m->arena, m->plan->layer->tree, &repository))
        strings_add(m->arena, &m->call.shown, repository.top,
                    repository.proven ? repository.common : NULL);
    if (!sandboxed_script_run(m->arena, &m->call, &output, &cause))
        return fail_with(error, "cannot run git to merge", &cause);
    strings parts = split_at_nuls(m->arena, &output);
    vec_each (part, &parts)
        take_result(m, *part);
    strings_sort(&m->plan->layer->lists[LAYER_UNCHANGED]);
    return true;
}

bool merge_conflicts(struct arena *arena, struct layer_plan *plan, struct error *error)
{
    const struct layer *layer = plan->layer;
    if (layer->lists[LAYER_CONFLICTS].count == 0)
        return true;
    struct merger m = {
        .arena = arena,
        .plan = plan,
        .baseline = baseline_read(arena, layer, layer->since),
        .copied = copied_read(arena, layer),
        .copies = path_join(arena, path_parent(arena, layer->directory), LAYER_TEMPORARY "merge"),
        .call = {.backend = backends[0], .timeout = "10m"},
        .session_ids = arena_alloc(arena, plan->steps.count, sizeof *m.session_ids)};
    if (!path_remove_tree(AT_FDCWD, m.copies))
        return fail_errno(error, "cannot remove %s", m.copies);
    vec_each (step, &plan->steps)
        if (conflict_found(layer, step->change) && step->git == GIT_NONE &&
            (step->refusal == REFUSAL_CONFLICT || step->refusal == REFUSAL_NONE) &&
            S_ISREG(step->change->before.mode) && S_ISREG(step->change->after.mode))
            step->detail = prepare(&m, step);
    bool asked = m.call.input.length == 0 || ask_git(&m, error);
    return (path_remove_tree(AT_FDCWD, m.copies) ||
            fail_errno(error, "cannot remove %s", m.copies)) &&
           asked;
}

bool merge_write(const struct step *step, const struct node *owner, int directory, const char *name)
{
    AUTO_CLOSE int fd =
        openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return fd >= 0 && io_write_all(fd, step->merged, strlen(step->merged)) &&
           node_give_to_owner(fd, owner) && fchmod(fd, step->merged_mode & NODE_PERMISSIONS) == 0 &&
           fsync(fd) == 0;
}

bool merge_update_layer(const struct layer_plan *plan, const struct step *step)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = step->change->path;
    const char *temporary = path_join(&arena, plan->layer->directory, LAYER_TRASH);
    AUTO_CLOSE int parent = path_open_parent(&arena, plan->dirs.upper, path);
    return parent >= 0 && path_remove_tree(AT_FDCWD, temporary) &&
           merge_write(step, &step->change->after, AT_FDCWD, temporary) &&
           renameat(AT_FDCWD, temporary, parent, path_name(path)) == 0;
}
