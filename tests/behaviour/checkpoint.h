/* What the tests of checkpoints, forks and revert share. */
#pragma once

#include "behaviour/apply.h"
#include "behaviour/session.h"

/* Adds to APPLY_SHELL: `within NAME SCRIPT` runs in any session, `seen NAME` prints its files as
 * `state` does, and `fails TEXT VERB...` expects a refusal with that text. */
static inline const char *with_sessions(const char *script)
{
    return scripted(fmt("within() { sbx session exec $1 -q -- bash -c \"$2\"; }\n"
                        "seen() { within $1 \"$(declare -f state); state .\"; }\n"
                        "fails() { local status=0; sbx session \"${@:2}\" 2>$T/said || status=$?\n"
                        "    cat $T/said >&2; [ $status = 125 ]; grep -qF -- \"$1\" $T/said; }\n"
                        "sessions=${XDG_STATE_HOME:-$HOME/.local/state}/sbx/sessions\n%s",
                        script));
}
