/* Makes the project's repository usable in the sandbox, wherever its parts are; see git.h. */
#include "plan/git.h"

#include "plan/git_config.h"

void git_grant(struct view *view, struct rule *rule)
{
    if (S_ISDIR(rule->mode))
        return;
    struct arena *arena = view->arena;
    const struct setting *setting = rule->setting;
    const char *file = rule->source;
    const char *repository = git_linked_repository(arena, file);
    rule->kind = MOUNT_READ; /* the file only says where the repository is */
    if (repository && (rule = view_show(view, MOUNT_WRITE, repository, rule->layer, setting))) {
        rule->named = true;
        return;
    }
    struct git_repository found;
    if (!git_open(arena, path_parent(arena, file), &found) ||
        !writable_dirs_contain(&view->writable_dirs, found.common))
        vec_push(arena, &view->notices,
                 text_format(arena,
                             "%s leads to no repository that names it back, so "
                             "nothing more is writable; name the repository in write",
                             setting->written));
}

/* Shows a directory read-only if the scratch home or a private /tmp would cover it. In the scratch
 * home, git's writes would appear to succeed and be lost. A private /tmp shows it only if `reveal`
 * is set. Both are other file systems than the project's, and git stops searching at those. */
static void show_part(struct view *view, const char *path, bool reveal)
{
    const struct rule *cover = rules_covering(&view->settled, path);
    bool scratch = cover->kind == MOUNT_OVERLAY && cover->is_home;
    bool private = cover->kind == MOUNT_TMPFS && !cover->setting && reveal &&
                   policy_number(view->policy, KEY_ROOT) == ROOT_HOST;
    if ((!scratch && !private) || text_equal(cover->path, path) ||
        project_is_too_wide(view->arena, view->policy->layers, path))
        return;
    struct rule *rule = view_show(view, MOUNT_READ, path, LAYER_BUILT_IN, NULL);
    if (rule)
        rule->named = true; /* or a root caller's command could not pass a directory of mode 700 */
    if (rule && scratch) {
        rule->uid = cover->uid;
        rule->gid = cover->gid;
    }
    view_settle(view);
}

/* A run could have written a .git file, so one reveals only a repository that names it back. */
static void show_parts(struct view *view, const struct git_repository *repository)
{
    const char *entry = path_join(view->arena, repository->top, ".git");
    const char *proven =
        text_equal(entry, repository->common) ? entry : git_linked_repository(view->arena, entry);
    show_part(view, repository->top, true);
    show_part(view, repository->common, proven && text_equal(proven, repository->common));
    show_part(view, repository->directory, false);
}

/* Whether any user can reach a directory from the top of `cover`. A root caller's command must not
 * be given one that it could not reach before. */
static bool is_public(struct arena *arena, const char *path, const struct rule *cover)
{
    struct stat status;
    for (; !text_equal(path, cover->path); path = path_parent(arena, path))
        if (!path_look(arena, path, &status) || !(status.st_mode & S_IXOTH))
            return false;
    return true;
}

/* Git LFS copies each file that it hashes to lfs/tmp and renames it into lfs/objects, even for
 * `git status` and `git diff`. Those copies are discarded with the run. */
static void give_lfs_scratch(struct plan *plan, const char *common, const git_variables *config)
{
    struct view *view = &plan->view;
    struct arena *arena = view->arena;
    const char *storage = git_config_get(config, "lfs.storage");
    struct resolved found =
        path_resolve(arena, "/", path_join(arena, common, storage ? storage : "lfs"));
    if (found.missing || !S_ISDIR(found.status.st_mode) || !path_within(found.path, common))
        return;
    const struct rule *cover = rules_covering(&view->settled, found.path);
    if ((cover->kind != MOUNT_READ && cover->kind != MOUNT_PROTECT) ||
        !text_equal(cover->source, cover->path) || !path_within(common, cover->path))
        return;
    if (plan->spec.options.change_ids && !cover->named && !is_public(arena, found.path, cover))
        return;
    bool overlays = plan->backend->own_mounts ? !plan->machine->no_overlay : view->scratch_home;
    strings points = {0};
    if (overlays && path_mounts_beneath(arena, found.path, &points) && points.count == 0)
        view_show_found(view, MOUNT_OVERLAY, found, LAYER_LAST, NULL)->named = true;
    else /* enough for files whose content Git LFS has already */
        view_place(view, MOUNT_TMPFS, path_join(arena, found.path, "tmp"));
}

static bool is_writable(const struct view *view, const char *path)
{
    return rules_covering(&view->settled, path)->kind == MOUNT_WRITE;
}

static struct git_plan describe(const struct view *view, const struct git_repository *repository,
                                const git_variables *config)
{
    struct arena *arena = view->arena;
    const char *format = git_config_get(config, "extensions.objectformat");
    struct git_plan plan = {.top = repository->top,
                            .index = path_join(arena, repository->directory, "index"),
                            .hash_size = format && text_equal(format, "sha256") ? 32 : 20};
    bool index_changes = is_writable(view, plan.index);
    vec_each (rule, &view->settled) {
        if (rule->inert || rule->kind < MOUNT_PROTECT)
            continue;
        const char *name = path_name(rule->path);
        if (!path_within(rule->path, repository->common)) {
            if (path_within(rule->path, plan.top) && rule->kind == MOUNT_HIDE)
                vec_push(arena, &plan.hidden, rule->path);
            if (path_within(rule->path, plan.top) && index_changes)
                vec_push(arena, &plan.protected, rule->path);
        } else if ((text_equal(name, "config") || text_equal(name, "config.worktree")) &&
                   is_writable(view, path_parent(arena, rule->path))) {
            vec_push(arena, &plan.configs, rule->path);
        }
    }
    return plan;
}

struct git_plan git_show(struct plan *plan)
{
    struct view *view = &plan->view;
    struct git_repository repository;
    const char *project = view->policy->layers->project;
    bool shown = false;
    vec_each (rule, &view->asked)
        shown |= rule_access(rule) != ACCESS_NONE && path_within(project, rule->source);
    if (!shown || !git_find(view->arena, project, &repository))
        return (struct git_plan){0};
    git_variables config =
        git_config_parse(view->arena, path_join(view->arena, repository.common, "config"));
    view_settle(view);
    if (plan->backend->mounts && !view->image) {
        show_parts(view, &repository);
        give_lfs_scratch(plan, repository.common, &config);
        /* The top is the home directory or /tmp itself, and so stays another file system. */
        enum mount_kind top = rules_covering(&view->settled, repository.top)->kind;
        if ((top == MOUNT_OVERLAY || top == MOUNT_TMPFS) &&
            policy_number(plan->policy, KEY_ENV_INHERIT) != INHERIT_NONE &&
            !plan_variable(plan, "GIT_DISCOVERY_ACROSS_FILESYSTEM"))
            plan_set_variable(plan, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1");
    }
    return describe(view, &repository, &config);
}
