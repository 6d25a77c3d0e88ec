/* Requests to systemd, on Linux. They run in the supervisor. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Has systemd move this process into a new scope with Delegate=yes. This is the one step of
 * planning that changes something. systemd removes the scope when its last process exits. */
bool systemd_enter_scope(struct arena *arena, struct error *error);

/* Whether this process's scope, or else service, has Delegate=yes. False if systemd does not say.
 */
bool systemd_own_unit_is_delegated(struct arena *arena, bool scope);
