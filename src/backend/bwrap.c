/* The bwrap back end: bubblewrap builds the namespaces and mounts, and then executes sbx again as
 * PID 1, so that filters, limits and verdicts are the same as on the native back end. */
#include "backend/backend_list.h"

#include "base/os_compat.h"
#include "base/path_directories.h"
#include "plan/scratch_home.h"

#include <errno.h>
#include <stdlib.h>

static void add_gaps(struct plan *plan)
{
    const struct spec_options *options = &plan->spec.options;
    /* Any other ids come from a second user namespace, which owns none of the other namespaces. */
    if (options->uid != 0 || options->gid != 0)
        plan_add_gap_if_set(plan, KEY_CAPABILITIES,
                            "under bubblewrap they take effect only with user = 0:0");
    if (plan->request->overlay_state || plan->request->lists_changes)
        plan_add_gap_if_set(plan, KEY_OVERLAY, "sbx cannot reach bubblewrap's scratch layers");
    if (policy_number(plan->policy, KEY_TMP_SIZE) != UNLIMITED ||
        policy_number(plan->policy, KEY_MEMORY) != UNLIMITED)
        plan_add_gap_if_set(plan, KEY_OVERLAY,
                            "it cannot bound a scratch layer by tmp_size or memory");
    backend_refuse_preload(plan);
}

static void complete(struct plan *plan)
{
    backend_complete_with_namespaces(plan);
    add_gaps(plan);
    if (!(plan->helper =
              writable_dirs_find_program(plan->arena, &plan->view.writable_dirs, "bwrap")))
        plan->unavailable =
            "no bwrap is on the PATH outside the writable directories; install bubblewrap";
    /* bubblewrap always brings its loopback interface up. */
    if (plan->network == NETWORK_NONE)
        plan->guards |= GUARD_NETWORK;
    vec_each (mount, &plan->mounts) {
        /* Each is a file system of its own, which the watchdog must add up. */
        if (mount->kind == MOUNT_TMPFS)
            vec_push(plan->arena, &plan->spec.tmp_dirs, mount->path);
        if (rule_is_scratch_home(mount) && !plan->home_layers)
            plan->home_layers = path_join(plan->arena, home_layers_directory(plan->arena),
                                          system_unique_name(plan->arena));
    }
}

static void destroy(const struct plan *plan)
{
    if (plan->home_layers)
        path_remove_tree(AT_FDCWD, plan->home_layers);
}

/* bubblewrap fails if a host socket that the plan masks has been removed since. */
static bool is_stale(const struct plan *plan)
{
    struct stat status;
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_HIDE && S_ISSOCK(mount->mode) &&
            lstat(mount->source, &status) < 0 && errno == ENOENT)
            return true;
    return false;
}

static struct backend_health diagnose(struct arena *arena, const struct machine *machine)
{
    const char *search = getenv("PATH");
    (void)machine;
    if (search && !path_find_program(arena, "bwrap", search))
        return (struct backend_health){
            .cause = "bubblewrap is not installed; it is only a fallback",
            .fix = "sudo apt install bubblewrap, or your system's equivalent"};
    return (struct backend_health){.fix = "install bubblewrap 0.8 or later, outside the project"};
}

const struct backend backend_bwrap = {
    .name = "bwrap",
    .id = BACKEND_BWRAP,
    .isolates = true,
    .mounts = true,
    .seccomp = true,
    .mechanisms = (const struct mechanism[]){MECHANISMS_OF_SBX,
                                             MECHANISMS_OF_NAMESPACES,
                                             {"tmpfs+watchdog", ITEMS(KEY_TMP_SIZE), NULL},
                                             {NULL, ITEMS(GUARANTEE_DROP_ROOT),
                                              "it cannot id-map a mount; run as an ordinary user"},
                                             {0}},
    .complete = complete,
    .launch = ON_LINUX(bwrap_launch),
    .stop = backend_stop_init,
    .destroy = destroy,
    .is_stale = is_stale,
    .shell_command = bwrap_shell_command,
    .diagnose = diagnose,
};
