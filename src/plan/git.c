/* Makes the project's repository usable in the sandbox, wherever its parts are; see git.h. */
#include "plan/git.h"

bool git_grant(struct view *view, struct rule *rule)
{
    if (S_ISDIR(rule->mode) || rule->kind == MOUNT_READ || rule->layer < 0 ||
        !text_equal(path_name(rule->source), ".git"))
        return false;
    const struct rule file = *rule;
    rule->kind = MOUNT_READ; /* the file only says where the repository is */
    struct git_repository found;
    bool exists = git_open(view->arena, path_parent(view->arena, file.source), &found);
    if (exists && found.proven &&
        (rule = view_show(view, file.kind, found.common, file.layer, file.setting)))
        rule->named = true;
    else if (!exists || !writable_dirs_contain(&view->writable_dirs, found.common))
        vec_push(view->arena, &view->notices,
                 text_format(view->arena,
                             "%s leads to no repository that names it back, so "
                             "nothing more is writable; name the repository in %s",
                             file.setting->written, key_get(file.setting->key)->name));
    return true;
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

/* Git LFS copies each file that it hashes to lfs/tmp and renames it into lfs/objects, even for
 * `git status` and `git diff`. Those copies are discarded with the run, so neither a symbolic link
 * nor lfs.storage, which a run could have aimed at the user's files, may choose the directory. */
static void give_lfs_scratch(struct plan *plan, const char *common)
{
    struct view *view = &plan->view;
    struct arena *arena = view->arena;
    struct resolved found = path_follow(arena, &view->last_dir, path_join(arena, common, "lfs"));
    if (found.missing || found.links.count > 0 || !S_ISDIR(found.status.st_mode))
        return;
    const struct rule *cover = rules_covering(&view->settled, found.path);
    if ((cover->kind != MOUNT_READ && cover->kind != MOUNT_PROTECT) ||
        !text_equal(cover->source, cover->path) || !path_within(common, cover->path))
        return;
    bool overlays = plan->backend->own_mounts ? !plan->machine->no_overlay : view->scratch_home;
    const char *tmp = path_join(arena, found.path, "tmp");
    strings points = {0};
    /* For a root caller, a writable overlay would also show the files that only root can read. */
    if (plan->spec.options.change_ids && !cover->named)
        view_place(view, MOUNT_TMPFS, found.path);
    else if (overlays && path_mounts_beneath(arena, found.path, &points) && points.count == 0)
        view_show_found(view, MOUNT_OVERLAY, found, LAYER_LAST, NULL)->named = cover->named;
    else if (path_follow(arena, &view->last_dir, tmp).links.count == 0)
        view_place(view, MOUNT_TMPFS, tmp); /* enough for content that Git LFS has already */
}

static struct git_plan describe(const struct view *view, const struct git_repository *repository)
{
    struct arena *arena = view->arena;
    const char *format = git_config_get(&repository->config, "extensions.objectformat");
    struct git_plan plan = {.top = repository->top,
                            .index = path_join(arena, repository->directory, "index"),
                            .hash_size = format && text_equal(format, "sha256") ? 32 : 20};
    const struct rule *index = rules_covering(&view->settled, plan.index);
    plan.read_only = rule_access(index) == ACCESS_READ && index->kind != MOUNT_OVERLAY;
    vec_each (rule, &view->settled) {
        if (rule->inert || rule->kind < MOUNT_PROTECT)
            continue;
        const char *name = path_name(rule->path);
        if (!path_within(rule->path, repository->common)) {
            if (path_within(rule->path, plan.top) && rule->kind == MOUNT_HIDE)
                vec_push(arena, &plan.hidden, rule->path);
            if (path_within(rule->path, plan.top) && index->kind == MOUNT_WRITE)
                vec_push(arena, &plan.protected, rule->path);
        } else if ((text_equal(name, "config") || text_equal(name, "config.worktree")) &&
                   rules_above(&view->settled, rule->path)->kind == MOUNT_WRITE) {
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
    view_settle(view);
    if (plan->backend->mounts && !view->image) {
        show_part(view, repository.top, true);
        show_part(view, repository.common, repository.proven);
        show_part(view, repository.directory, false);
        if (repository.proven)
            give_lfs_scratch(plan, repository.common);
        /* The top is the home directory or /tmp itself, and so stays another file system. */
        enum mount_kind top = rules_covering(&view->settled, repository.top)->kind;
        if ((top == MOUNT_OVERLAY || top == MOUNT_TMPFS) &&
            policy_number(plan->policy, KEY_ENV_INHERIT) != INHERIT_NONE &&
            !plan_variable(plan, "GIT_DISCOVERY_ACROSS_FILESYSTEM"))
            plan_set_variable(plan, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1");
    }
    return describe(view, &repository);
}
