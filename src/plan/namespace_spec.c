/* Copies the planned mounts and namespaces into the spec. Runs in the supervisor. */
#include "plan/plan.h"

/* The template has the built-in read-only mounts, and a mount point for each of the others that
 * lies directly in the root's own file system. */
static enum template_part template_part_of(const struct plan *plan, const struct rule *rule)
{
    const struct rule *root = plan->mounts.items;
    const struct rule *cover = rules_above(&plan->mounts, rule->path);
    if (!cover || (cover != root && (cover->point != POINT_ONLY ||
                                     plan->spec.namespaces.mounts.items[cover - root].in_template !=
                                         TEMPLATE_MOUNT)))
        return TEMPLATE_NONE;
    bool built_in = rule->layer == LAYER_BUILT_IN && !rule->setting && !rule->named &&
                    (rule->kind == MOUNT_READ || rule->kind == MOUNT_DEVICE);
    return built_in || rule->point == POINT_ONLY ? TEMPLATE_MOUNT : TEMPLATE_MOUNT_POINT;
}

static struct mount mount_of(const struct plan *plan, const struct rule *rule)
{
    bool binds =
        rule_access(rule) != ACCESS_NONE && rule->kind != MOUNT_PROC && !rule->from_parent_mount;
    return (struct mount){.kind = rule->kind,
                          .path = rule->path,
                          .source = binds ? rule->source : NULL,
                          .text = rule->text,
                          .layer_dir = rule->layer_dir,
                          .mode = rule->mode,
                          .uid = rule->uid,
                          .gid = rule->gid,
                          .overlay_index = rule->overlay_index,
                          .point = rule->point,
                          .in_template = plan->spec.namespaces.allows_template
                                             ? template_part_of(plan, rule)
                                             : TEMPLATE_NONE,
                          .id_mapped = rule->named && plan->spec.options.change_ids,
                          .noexec = rule->setting && rule->setting->noexec,
                          .optional = !rule_is_user_overlay(rule),
                          .whiteout = rule->whiteout,
                          .from_parent_mount = rule->from_parent_mount,
                          .has_children = rule->has_children};
}

static void add_home_binds(struct plan *plan)
{
    const rules *mounts = &plan->mounts;
    struct namespaces *ns = &plan->spec.namespaces;
    const struct rule *home = plan->view.home ? rules_at(mounts, plan->view.home) : NULL;
    if (!home || !rule_is_scratch_home(home))
        return;
    ns->home = (size_t)(home - mounts->items);
    /* Go creates ~/go/pkg on first use, and ~/go is read-only by then. */
    vec_each (name, &plan->home.writable)
        if (rules_covering(mounts, path_join(plan->arena, home->path, *name)) == home)
            vec_push(plan->arena, &ns->home_binds,
                     (struct home_bind){*name, .writable = true, text_starts(*name, "go/"),
                                        .recursive = true});
    vec_each (name, &plan->home.read_only) {
        const char *path = path_join(plan->arena, home->path, *name);
        bool recursive = rules_any_within(mounts, path);
        vec_each (writable, &plan->home.writable)
            recursive |= path_within(*writable, *name);
        if (!rules_at(mounts, path))
            vec_push(plan->arena, &ns->home_binds,
                     (struct home_bind){*name, .recursive = recursive});
    }
}

void plan_namespaces(struct plan *plan)
{
    struct namespaces *ns = &plan->spec.namespaces;
    ns->new_network = plan->network != NETWORK_HOST &&
                      !(plan->network == NETWORK_NONE && plan->request->shared_netns);
    ns->loopback = plan->network != NETWORK_NONE;
    ns->new_cgroup = !plan->cgroup_path;
    ns->read_only_proc = plan->stays_root;
    ns->socket_masks = plan->nested || plan->spec.options.capabilities;
    /* Only a mount flag keeps the template read-only, and a capability could change that. */
    ns->allows_template = !plan->machine->no_root_template && !ns->socket_masks &&
                          plan->mounts.items[0].kind == MOUNT_SKELETON;
    vec_each (rule, &plan->mounts)
        vec_push(plan->arena, &ns->mounts, mount_of(plan, rule));
    add_home_binds(plan);
}
