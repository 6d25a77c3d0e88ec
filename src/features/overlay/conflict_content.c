/* Decides by content whether the host changed a file, where its times say that it did; see apply.h.
 * In a git directory it compares what the files mean, since `git status` and `git gc` rewrite them
 * without changing that. Runs unconfined, in the child of owner_run. */
#include "features/overlay/apply.h"

/* It is read when first needed, which in most sessions is never. */
static const struct baseline *baseline_of(struct content_checker *c)
{
    if (!c->has_baseline) {
        c->baseline = baseline_read(c->arena, c->layer, c->layer->since);
        c->copied = copied_read(c->arena, c->layer);
    }
    c->has_baseline = true;
    return &c->baseline;
}

/* If the host runs `git stash` and later `git stash pop`, its file ends with the recorded content,
 * but the session may have copied the version in between. That is impossible if the host never
 * wrote to the file. */
static bool may_have_seen_other_content(const struct content_checker *c,
                                        const struct change *change,
                                        const struct baseline_file *file)
{
    return S_ISREG(change->before.mode) && !copied_has_content(&c->copied, file) &&
           (change->before.inode != file->inode || change->before.modified > c->layer->since ||
            conflict_found(c->layer, change));
}

static bool is_content_unchanged(struct content_checker *c, const struct change *change,
                                 enum git_part part)
{
    const struct baseline *baseline = baseline_of(c);
    const struct baseline_file *file = baseline_find(&baseline->files, change->path);
    if (!file || (part == GIT_NONE &&
                  (file->mode != change->before.mode || file->size != change->before.size ||
                   may_have_seen_other_content(c, change, file))))
        return false;
    const char *id =
        baseline_id(c->arena, c->dirs->lower, change->path, &change->before, baseline->sha256);
    return id && text_equal(id, file->id);
}

static bool is_reflog(const struct content_checker *c, const struct change *change,
                      const char *gitdir)
{
    const char *rest = path_rest(path_join(c->arena, c->layer->tree, change->path), gitdir);
    return text_starts(rest, "logs/") ||
           (text_starts(rest, "worktrees/") && strstr(rest, "/logs/"));
}

/* `git gc` drops a reflog's old entries, and may add a tab to one without a message. Nothing is
 * lost if the session's reflog has all that are left. */
static bool is_reflog_included(const struct content_checker *c, const struct change *change)
{
    AUTO_ARENA struct arena arena = {0};
    struct file_content host;
    struct file_content session;
    if (!patch_read_side(&arena, c->dirs->lower, change->path, &change->before, &host) ||
        !patch_read_side(&arena, c->dirs->upper, change->path, &change->after, &session) ||
        !host.is_text || !session.is_text)
        return false;
    strings wanted = text_split(&arena, host.bytes.data, "\t\n");
    strings present = text_split(&arena, session.bytes.data, "\t\n");
    size_t found = 0;
    vec_each (line, &present)
        found += found < wanted.count && text_equal(*line, wanted.items[found]);
    return found == wanted.count;
}

/* For a ref of the session's that is no file on the host, where `git gc` may have packed it. */
static enum content_verdict check_packed_ref(struct content_checker *c, const struct change *change,
                                             const char *gitdir)
{
    const struct baseline *baseline = baseline_of(c);
    if (!baseline->exists)
        return CONTENT_UNKNOWN;
    if (!c->packed_in || !text_equal(c->packed_in, gitdir))
        c->packed = git_packed_refs(c->arena, c->dirs->lower, gitdir, baseline->sha256);
    c->packed_in = gitdir;
    const struct baseline_file *then = baseline_find(&baseline->files, change->path);
    const struct baseline_file *now = baseline_find(&c->packed, change->path);
    struct node file;
    if (!then && (!now || (node_stat(c->dirs->lower,
                                     path_join_relative(c->arena, gitdir, "packed-refs"), &file) &&
                           file.changed <= c->layer->since)))
        return CONTENT_UNKNOWN;
    return then && now && text_equal(then->id, now->id) ? CONTENT_SAME : CONTENT_CHANGED;
}

/* For a path that the host lacks, in a git directory that it has. `git gc` removes loose objects
 * and refs, and the directories that they leave empty. */
static enum content_verdict check_git_addition(struct content_checker *c,
                                               const struct change *change, enum git_part part,
                                               const char *gitdir)
{
    if (access(path_join(c->arena, gitdir, "HEAD"), F_OK) < 0)
        return CONTENT_UNKNOWN;
    if (part == GIT_OBJECT || S_ISDIR(change->after.mode))
        return CONTENT_SAME;
    return part == GIT_REF && path_within(gitdir, c->layer->tree)
               ? check_packed_ref(c, change, path_rest(gitdir, c->layer->tree))
               : CONTENT_UNKNOWN;
}

enum content_verdict content_check(struct content_checker *c, const struct change *change)
{
    const struct node *before = &change->before;
    if (before->mode &&
        ((!S_ISREG(before->mode) && !S_ISLNK(before->mode)) || before->changed <= c->layer->since))
        return CONTENT_UNKNOWN;
    const char *gitdir;
    enum git_part part = git_part_of(c->arena, &c->gitdirs, c->layer, change, &gitdir);
    if (!before->mode)
        return gitdir ? check_git_addition(c, change, part, gitdir) : CONTENT_UNKNOWN;
    return is_content_unchanged(c, change, part) ||
                   (gitdir && change->after.mode && is_reflog(c, change, gitdir) &&
                    is_reflog_included(c, change))
               ? CONTENT_SAME
               : CONTENT_UNKNOWN;
}
