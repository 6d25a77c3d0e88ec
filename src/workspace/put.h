/* Makes one change on the host, in one step that either happens or does not. Runs unconfined, with
 * a umask of 0. It follows no link on either side, and takes from the layer only content, a link's
 * target, permission bits, the modify time and, for root, the owner. */
#pragma once

#include "workspace/scan.h"

/* False leaves the cause in errno: ESTALE if the host's side is not what the change says. */
bool put_change(const struct scan *sides, const struct change *change);
