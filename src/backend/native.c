/* The native back end: init builds the namespaces and mounts itself; see sandbox/launch.h. */
#include "backend/backend_list.h"

/* Landlock closes what a read-only mount leaves open: FIFOs, sockets, and files that are reached
 * through /proc/self/fd. */
static void add_landlock_rules(struct plan *plan)
{
    vec_each (mount, &plan->mounts) {
        if (mount->kind == MOUNT_WRITE || mount->kind == MOUNT_OVERLAY ||
            mount->kind == MOUNT_TMPFS || mount->kind == MOUNT_PROC ||
            mount->kind == MOUNT_MQUEUE ||
            (mount->kind == MOUNT_DEVICE && !path_within(mount->path, "/dev")) ||
            (mount->kind == MOUNT_SKELETON && text_equal(mount->path, "/dev")))
            plan_add_landlock_rule(plan, mount->path, RIGHT_WRITE);
        if (rule_is_allowed_socket(mount))
            plan_add_landlock_rule(plan, mount->path, RIGHT_CONNECT);
    }
}

void backend_complete_with_namespaces(struct plan *plan)
{
    struct spec_options *options = &plan->spec.options;
    int abi = options->landlock_abi = plan->machine->landlock_abi;
    /* Under Landlock's file rights a process cannot mount, and with ABI 1 it cannot move a file. */
    if (abi >= 2 && !plan->nested) {
        options->handled_rights =
            RIGHT_WRITE | RIGHT_CONNECT |
            (policy_get(plan->policy, KEY_ALLOW_COMMAND) ? RIGHT_EXECUTE : 0U);
        add_landlock_rules(plan);
    } else {
        plan_add_gap_if_set(plan, KEY_ALLOW_COMMAND,
                            "it needs Landlock from Linux 5.19, and nested = no");
    }
    if (abi >= 9 && !plan->nested)
        plan->enforced[GUARANTEE_HOST_SOCKETS].mechanism = "landlock";
    if (plan->network == NETWORK_HOST && abi < 6)
        plan_add_gap_if_set(plan, GUARANTEE_HOST_SOCKETS,
                            "network = host shares the host's abstract Unix sockets, and closing "
                            "them needs Landlock from Linux 6.12");
    if (plan->stays_root && plan->nested)
        plan_add_gap_if_set(plan, KEY_NESTED,
                            "a command that stays root gets a read-only /proc, so it cannot map "
                            "ids; run as an ordinary user");
}

static void complete(struct plan *plan)
{
    backend_complete_with_namespaces(plan);
    if (plan->stays_root)
        plan_add_gap_if_set(plan, GUARANTEE_DROP_ROOT, plan->machine->no_id_map);
}

#ifdef __linux__
static bool launch(const struct plan *plan, const struct spec *spec, struct launch *launch,
                   struct error *error)
{
    (void)plan;
    return launch_in_namespaces(spec, launch, error);
}
#endif

const struct backend backend_native = {
    .name = "native",
    .id = BACKEND_NATIVE,
    .isolates = true,
    .mounts = true,
    .own_mounts = true,
    .seccomp = true,
    .can_warm = true,
    .mechanisms = (const struct mechanism[]){MECHANISMS_OF_SBX,
                                             MECHANISMS_OF_NAMESPACES,
                                             {"tmpfs", ITEMS(KEY_TMP_SIZE), NULL},
                                             {"id map", ITEMS(GUARANTEE_DROP_ROOT), NULL},
                                             {0}},
    .complete = complete,
    .launch = ON_LINUX(launch),
    .stop = backend_stop_init,
    .fix = "use Linux 5.12 or later, or install bubblewrap",
};
