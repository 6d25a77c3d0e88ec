/* The gvisor back end: the command runs on gVisor's kernel, and gVisor in the native sandbox; see
 * gvisor.h. */
#include "backend/gvisor.h"

#include <stdlib.h>

static void add_gaps(struct plan *plan)
{
    if (policy_number(plan->policy, KEY_ACCOUNTING) == ACCOUNTING_CGROUP)
        plan_add_gap_if_set(plan, KEY_ACCOUNTING, "a cgroup would charge gVisor to the command");
    if (plan->nested)
        plan_add_gap_if_set(plan, KEY_NESTED, "a command under it cannot mount");
    vec_each (mount, &plan->mounts)
        if (mount->setting && mount->setting->noexec)
            plan_add_gap(plan, mount->setting->key, mount->setting,
                         "gVisor does not see that a mount is noexec");
    backend_refuse_preload(plan);
}

static void complete(struct plan *plan)
{
    add_gaps(plan);
    plan->spec.options.landlock_abi = plan->machine->landlock_abi; /* for its scopes */
    /* gVisor always brings its loopback interface up, and has no sysctl for user namespaces. */
    if (plan->network == NETWORK_NONE)
        plan->guards |= GUARD_NETWORK;
    if (policy_number(plan->policy, KEY_SECCOMP) >= SECCOMP_NONE ||
        policy_get(plan->policy, KEY_ALLOW_SYSCALL))
        plan->guards |= GUARD_NAMESPACES;

    plan->helper = writable_dirs_find_program(plan->arena, &plan->view.writable_dirs, "runsc");
    if (!plan->helper)
        plan->unavailable =
            "no runsc is on the PATH outside the writable directories; " GVISOR_INSTALL;
    else if (plan->stays_root)
        plan->unavailable = text_format(
            plan->arena, "%s, and runsc cannot start as the host's root; run as an ordinary user",
            plan->machine->no_id_map);
    else if (plan->request->audited)
        plan->unavailable =
            "--audit, --fail-on-denial and sbx learn cannot see system calls inside gVisor";
}

static struct backend_health diagnose(struct arena *arena, const struct machine *machine)
{
    const char *search = getenv("PATH");
    (void)machine;
    return (struct backend_health){
        .cause = search && !path_find_program(arena, "runsc", search)
                     ? "runsc is not installed; only backend = gvisor needs it"
                     : NULL,
        .fix = GVISOR_INSTALL};
}

#ifndef __linux__
_Noreturn void backend_guest_init(void)
{
    exit(EXIT_SBX_FAILED);
}
#endif

const struct backend backend_gvisor = {
    .name = "gvisor",
    .id = BACKEND_GVISOR,
    .isolates = true,
    .mounts = true,
    .own_mounts = true,
    .guest_kernel = true,
    .seccomp = true,
    .mechanisms =
        (const struct mechanism[]){
            {NULL, ITEMS(KEY_CGROUP), "a cgroup would charge gVisor to the command"},
            {NULL, ITEMS(KEY_DEVICE, KEY_ALLOW_SOCKET),
             "gVisor opens none of the host's devices and sockets"},
            {NULL, ITEMS(KEY_ALLOW_COMMAND), "gVisor has no Landlock"},
            {NULL, ITEMS(KEY_CAPABILITIES), "gVisor has no ambient capabilities"},
            {"gvisor", ITEMS(GUARANTEE_HOST_SOCKETS), NULL},
            MECHANISMS_OF_SBX,
            MECHANISMS_OF_NAMESPACES,
            {"tmpfs", ITEMS(KEY_TMP_SIZE), NULL},
            {"id map", ITEMS(GUARANTEE_DROP_ROOT), NULL},
            {0}},
    .complete = complete,
    .launch = ON_LINUX(gvisor_launch),
    .stop = backend_stop_init,
    .diagnose = diagnose,
};
