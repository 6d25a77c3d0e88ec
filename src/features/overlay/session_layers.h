/* Keeps the changes to a session's overlays on disk, with all that is needed to review and apply
 * them later, without the session's server or policy. sbx-workspace(7) has the format. Runs
 * unconfined, and trusts nothing in a layer.
 *
 * `state_dir` is the real path of a directory that only these functions touch. Its parent must
 * exist. If it was never prepared, it holds no changes. The scratch home is not kept in it. Each
 * function may fork a child, which it waits for by pid. The caller must not run
 * overlay_state_prepare, overlay_state_apply or overlay_state_remove at the same time as one
 * another, or as a sandbox that uses the layers. */
#pragma once

#include "plan/plan.h"

/* Makes, or reopens, the layers of a plan whose request has `overlay_state`; does nothing for
 * another plan. It comes before backend_launch, and run() calls it for a session. */
bool overlay_state_prepare(const struct plan *plan, struct error *error);

/* The disk space that the layers take. It walks them, so the cost follows the changes. */
bool overlay_state_bytes(const char *state_dir, int64_t *bytes, struct error *error);

/* How many changes have not been applied. */
bool overlay_state_count_changes(const char *state_dir, size_t *count, struct error *error);

bool overlay_state_remove(const char *state_dir, struct error *error);
