/* What a finished run left; see postrun.h. */
#include "run/postrun.h"

#include "base/io.h"
#include "base/system.h"
#include "features/overlay/store.h"
#include "run/discards.h"
#include "run/quarantine.h"
#include "run/tool.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

/* rename(2) fails with EBUSY on a mount point, and the command's own message does not say why. */
static void explain_mounted_files(const struct plan *plan, struct outcome *outcome)
{
    if (!WIFEXITED(outcome->exit_info.status) || WEXITSTATUS(outcome->exit_info.status) == 0)
        return;
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_WRITE && S_ISREG(mount->mode) && mount->setting &&
            mount->setting->key == KEY_WRITE) {
            vec_push(plan->arena, &outcome->notices,
                     text_format(plan->arena,
                                 "%s is a mount point, so it can be written in place but not "
                                 "replaced or removed (EBUSY); for tools such as sed -i, name its "
                                 "directory in write instead",
                                 mount->path));
            return;
        }
}

bool postrun_prepare(const struct plan *plan, enum listing listing, struct outcome *outcome)
{
    outcome->changes.listing = listing;
    return overlay_state_prepare(plan, &outcome->error) &&
           changes_begin(plan, &outcome->changes, &outcome->error);
}

void postrun_inspect(const struct plan *plan, int scratch, struct outcome *outcome)
{
    struct arena *arena = plan->arena;
    discards_finish(plan, scratch, outcome);
    explain_mounted_files(plan, outcome);
    quarantine_finish(plan, outcome);
    changes_finish(plan, scratch, tool_run, &outcome->changes, &outcome->warnings);
    if (*plan->spec.private_tmp && !path_remove_tree(AT_FDCWD, plan->spec.private_tmp))
        vec_push(
            arena, &outcome->warnings,
            text_format(arena, "cannot remove %s: %s", plan->spec.private_tmp, strerror(errno)));
}
