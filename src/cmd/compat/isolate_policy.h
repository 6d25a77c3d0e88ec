/* The policy that isolate's options stand for. Runs in the supervisor. */
#pragma once

#include "cmd/compat/isolate_options.h"
#include "cmd/compat/other_permissions.h"

/* Adds to the policy_builder of `stranger`. It also makes the mount points that lie in the box. */
bool isolate_draft(const struct isolate_options *options, struct stranger *stranger,
                   bool root_caller, struct error *error);
