/* A plan as bubblewrap's arguments. Runs in the supervisor, on any system. */
#pragma once

#include "plan/plan.h"

/* Content that bubblewrap reads from a descriptor, whose number goes at `argument`. */
struct bwrap_input {
    size_t argument;
    const char *bytes;
    size_t length;
};

struct bwrap_line {
    strings arguments; /* the program first; neither the command nor its variables */
    VEC(struct bwrap_input) inputs;
};

struct bwrap_line bwrap_describe(const struct plan *plan);

/* In `plan->home_layers`, an overlay's upper directory; with ".work", its work directory. */
const char *bwrap_layer(const struct plan *plan, const struct rule *mount, const char *suffix);

/* Whether the plan masks a host socket that has gone since, for which bubblewrap would fail. */
bool bwrap_lost_socket(const struct plan *plan);

/* One command for a POSIX shell that builds the same sandbox without sbx, and so without its
 * limits, Landlock rules or report. */
const char *bwrap_shell_command(const struct plan *plan);
