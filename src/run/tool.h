/* Runs one of the host's programs for sbx, in a sandbox that can change nothing and has no network.
 * Runs in the supervisor. */
#pragma once

#include "features/overlay/tool.h"

tool_runner tool_run;
