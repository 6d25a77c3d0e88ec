/* What the tests of a session's diff and apply share. Their session is called s. */
#pragma once

#include "behaviour/overlay.h"
#include "support/dice.h"

#define APPLY_SUITE(name) TestSuite(name, .init = sandbox_enter, .fini = apply_leave)

/* `state DIR` prints all that apply keeps of a tree, but for times. */
#define APPLY_SHELL                                                                                \
    "set -o pipefail\n"                                                                            \
    "begin() { sbx session open s -q --idle 2m --overlay . \"$@\"; }\n"                            \
    "inside() { sbx session exec s -q -- bash -c \"$1\"; }\n"                                      \
    "state() { (cd \"$1\"; find . -name .git -prune -o -type f -printf '%m %p\\n' -exec cksum {} " \
    "+ "                                                                                           \
    "-o -printf '%y %m %p %l\\n' | sort); }\n"                                                     \
    "same() { cmp <(state \"$1\") <(state \"$2\") || { state \"$1\"; echo; state \"$2\"; false; "  \
    "} >&2; }\n"

static inline const char *scripted(const char *script)
{
    return fmt("%s%s", APPLY_SHELL, script);
}

static inline void apply_leave(void)
{
    sh("sbx session close --discard s || true; chmod -R u+rwx $T");
    harness_leave();
}

/* Runs a script where `small` is a file system of 1 MiB, which `clog` fills. */
void with_small_disk(const char *small, const char *script);

/* A path of up to three of the names a, b and c, and a script that changes such paths. */
const char *some_path(struct dice *dice);
const char *some_operations(struct dice *dice, int count);
