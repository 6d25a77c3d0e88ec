/* Runs the planning steps in order; see plan.h. */
#include "plan/plan.h"

#include "plan/git.h"
#include "plan/sbx_state_dirs.h"
#include "plan/scratch_home.h"

#include <string.h>
#include <unistd.h>

void plan_add_landlock_rule(struct plan *plan, const char *path, unsigned rights)
{
    vec_push(plan->arena, &plan->spec.landlock_rules, (struct landlock_rule){path, rights});
}

static void choose_workdir(struct plan *plan)
{
    const struct setting *setting = policy_get(plan->policy, KEY_WORKDIR);
    plan->spec.workdir =
        setting ? view_path_of(&plan->view, setting->text) : plan->policy->layers->cwd;
    if (!setting || !policy_says_yes(plan->policy, KEY_DISCOVER))
        return;
    struct resolved policy =
        path_resolve(plan->arena, "/", path_join(plan->arena, plan->spec.workdir, "sbx.ini"));
    vec_each (file, &plan->policy->layers->files)
        if (text_equal(path_resolve(plan->arena, "/", file->path).path, policy.path))
            return;
    if (!policy.missing)
        vec_push(plan->arena, &plan->view.notices,
                 text_format(plan->arena,
                             "%s is not read, since workdir only says where to start; change to "
                             "that directory first",
                             policy.path));
}

/* If a tmpfs replaces the working directory, keeps a command such as ./a.out visible in it. */
static bool show_own_file(struct plan *plan, struct error *error)
{
    struct view *view = &plan->view;
    const char *name = plan->request->argv.count ? plan->request->argv.items[0] : "";
    bool replaced = false;
    vec_each (setting, &plan->policy->values[KEY_TMPFS])
        replaced |= !(*setting)->verbatim &&
                    path_within(plan->spec.workdir, view_path_of(view, (*setting)->text));
    if (!replaced || name[0] == '/' || !strchr(name, '/'))
        return true;
    const char *path = path_join(plan->arena, plan->spec.workdir, name);
    struct resolved found = path_resolve(plan->arena, "/", path);
    if (found.missing || !S_ISREG(found.status.st_mode))
        return true;
    if (!writable_dirs_check_links(&view->writable_dirs, &found, NULL, error))
        return false;
    struct rule *rule = view_show(view, MOUNT_READ, path, LAYER_BUILT_IN, NULL);
    if (rule)
        rule->named = true;
    return true;
}

/* Adds a read-only mount that no policy rule can override. */
static void show_privately(struct plan *plan, const char *source, const char *path,
                           const struct stat *status)
{
    struct rule *rule = view_place(&plan->view, MOUNT_READ, path);
    view_note_source(rule, source, status);
    rule->layer = LAYER_LAST;
    rule->forced = true;
    rule->named = S_ISREG(status->st_mode);
}

static void show_inputs(struct plan *plan)
{
    struct stat status;
    vec_each (input, &plan->request->inputs)
        if (path_lstat(plan->arena, input->path, &status))
            show_privately(plan, input->path,
                           text_format(plan->arena, SPEC_INPUTS_DIR "/%d", input->number), &status);
    /* Java, Node and Go look for their limits there. */
    if (plan->cgroup_path && !plan->request->warm && lstat(plan->cgroup.parent, &status) == 0)
        show_privately(plan, plan->cgroup_path, "/sys/fs/cgroup", &status);
}

/* Landlock denies mq_open(3) for writing unless a rule names the mqueue file system, which must be
 * mounted for that. */
static void show_message_queues(struct plan *plan)
{
    bool filtered = policy_number(plan->policy, KEY_SECCOMP) == SECCOMP_STRICT &&
                    !policy_lists(plan->policy, KEY_ALLOW_SYSCALL, "mq_open");
    if (!filtered && plan->machine->landlock_abi >= 2 && access("/proc/sys/fs/mqueue", F_OK) == 0)
        view_place(&plan->view, MOUNT_MQUEUE, "/dev/mqueue");
}

/* If Landlock cannot deny connecting to Unix sockets, masks each socket that exists now. */
static bool hide_sockets(struct plan *plan, struct error *error)
{
    strings paths = {0};
    if (plan->machine->landlock_abi >= 9 && !plan->nested && !plan->backend->guest_kernel)
        return true;
    if (!machine_sockets(plan->arena, plan->machine, &paths, error))
        return false;
    vec_each (path, &paths) {
        struct resolved found = path_resolve(plan->arena, "/", *path);
        bool allowed = false;
        vec_each (setting, &plan->policy->values[KEY_ALLOW_SOCKET])
            allowed |=
                text_equal(path_resolve(plan->arena, "/", (*setting)->text).path, found.path);
        if (!found.missing && S_ISSOCK(found.status.st_mode) && !allowed)
            view_restrict(&plan->view, MOUNT_HIDE, found.path, LAYER_LAST, NULL);
    }
    return true;
}

/* Init would also detect a missing directory, but only after the output files were truncated. */
static bool check_workdir(const struct plan *plan, struct error *error)
{
    const struct setting *setting = policy_get(plan->policy, KEY_WORKDIR);
    if (!setting || setting->verbatim || plan->view.image)
        return true;
    const rules *all = &plan->view.settled;
    const char *path = path_resolve(plan->arena, "/", plan->spec.workdir).path;
    const char *source = rule_source_at(plan->arena, rules_covering(all, path), path);
    struct stat status;
    if (rules_any_within(all, path) ||
        (source && stat(source, &status) == 0 && S_ISDIR(status.st_mode)))
        return true;
    return fail_setting(
        error, setting,
        "%s is not a directory in the sandbox; create it, or show it with read or write",
        setting->written);
}

static bool plan_view(struct plan *plan, struct error *error)
{
    if (!show_own_file(plan, error))
        return false;
    plan->git = git_show(plan);
    /* Without mounts a file that is not shown gives EACCES, not ENOENT, which is fatal to Node. */
    if (!plan->backend->mounts && policy_number(plan->policy, KEY_ROOT) == ROOT_SYSTEM)
        view_show(&plan->view, MOUNT_READ, "/etc/ssl/openssl.cnf", LAYER_BUILT_IN, NULL);
    if (plan->backend->mounts) {
        show_inputs(plan);
        show_message_queues(plan);
        if (plan->request->artifacts)
            view_place(&plan->view, MOUNT_TMPFS, spec_artifacts_dir(plan->arena, &plan->spec))
                ->layer = LAYER_LAST;
        if (!hide_sockets(plan, error))
            return false;
    }
    if (plan->request->report && (!plan->backend->grants_only || !plan->request->report_remade))
        view_restrict(&plan->view, MOUNT_PROTECT, plan->request->report, LAYER_LAST, NULL);
    if (plan->request->audit_log && !plan->backend->grants_only)
        view_restrict(&plan->view, MOUNT_PROTECT, plan->request->audit_log, LAYER_LAST, NULL);
    view_settle(&plan->view);
    scratch_home_follow_links(plan);
    const struct rule *root = &plan->view.settled.items[0];
    if (root->kind == MOUNT_HIDE)
        return fail_setting(error, root->setting,
                            "hiding / leaves nothing to run; set root = empty");
    return check_workdir(plan, error);
}

static void place_layers(struct plan *plan)
{
    vec_each (mount, &plan->mounts)
        if (plan->request->overlay_state && rule_is_user_overlay(mount) &&
            plan->backend->own_mounts)
            mount->layer_dir = path_join(plan->arena, plan->request->overlay_state,
                                         state_name(plan->arena, mount->source));
}

static void finish_spec(struct plan *plan)
{
    vec_each (variable, &plan->variables)
        vec_push(plan->arena, &plan->spec.environment,
                 text_format(plan->arena, "%s=%s", variable->name, variable->value));
    plan->spec.options.own_namespaces = plan->backend->mounts;
    plan->spec.options.cgroup_namespace = plan->backend->own_mounts;
}

bool plan_make(struct arena *arena, const struct policy *policy, const struct plan_request *request,
               const struct machine *machine, const struct backend *backend, struct plan *plan,
               struct error *error)
{
    *plan =
        (struct plan){.arena = arena,
                      .policy = policy,
                      .machine = machine,
                      .request = request,
                      .backend = backend,
                      .nested = policy_says_yes(policy, KEY_NESTED),
                      .spec = {.options = {.compat = request->compat, .verbose = request->verbose},
                               .argv = request->argv,
                               .redirects = request->redirects,
                               .private_tmp = ""}};
    if (!view_gather(arena, policy, scratch_home_choose(plan), machine->system_view, &plan->view,
                     error) ||
        !plan_network(plan, error) || !plan_identity(plan, error) || !plan_limits(plan, error))
        return false;
    if (backend->mounts)
        home_layers_hide(&plan->view);
    choose_workdir(plan);
    plan_environment(plan);
    plan_mask_secrets(plan);
    plan_ca_bundles(plan);
    if (!plan_dependencies(plan, error))
        return false;
    plan_commands(plan); /* looks names up on the PATH that the environment gives */
    plan_heap(plan);
    if (!plan_view(plan, error) || (plan->backend->mounts && !plan_mounts(plan, error)))
        return false;
    place_layers(plan);
    if (backend->complete)
        backend->complete(plan);
    if (!plan_seccomp(plan, error))
        return false;
    finish_spec(plan);
    if (plan->backend->own_mounts)
        plan_namespaces(plan);
    plan_enforcement(plan);
    return path_all_known(arena, error);
}

struct plan_summary *plan_summarize(const struct plan *plan)
{
    struct plan_summary *summary = arena_alloc(plan->arena, 1, sizeof *summary);
    *summary = (struct plan_summary){.backend = plan->backend,
                                     .quarantine = plan->view.quarantine,
                                     .missing_protected = plan->view.missing_protected,
                                     .git = plan->git};
    memcpy(summary->enforced, plan->enforced, sizeof plan->enforced);
    return summary;
}
