/* A plan as bubblewrap's arguments. Runs in the supervisor, on any system. */
#pragma once

#include "backend/tables.h"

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

bool bwrap_launch(const struct plan *plan, const struct spec *spec, struct launch *launch,
                  struct error *error);

/* One command for a POSIX shell that builds the same sandbox without sbx, and so without its
 * limits, Landlock rules or report. */
const char *bwrap_shell_command(const struct plan *plan);
