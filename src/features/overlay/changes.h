/* What one run added, modified and deleted in its overlays and writable trees. Runs in the
 * supervisor, and trusts nothing that it finds. */
#pragma once

#include "features/overlay/scan.h"
#include "features/overlay/tool.h"
#include "plan/plan.h"

enum listing {
    LIST_NOTHING,
    LIST_UNIGNORED, /* all but what git ignores */
    LIST_ALL
};

struct watched {
    const struct rule *rule;
    changeset before; /* all that a writable tree held */
};

/* A zeroed one was not asked for. */
struct change_list {
    enum listing listing;
    VEC(struct watched) writable_dirs;
    bool known;      /* the run is over, and `found` holds */
    changeset found; /* each path is from the project, or absolute if it lies outside */
};

/* "added", "modified" or "deleted". */
const char *changes_verb(const struct change *change);

/* Before the launch. A writable tree is walked whole, and an overlay not at all. */
bool changes_begin(const struct plan *plan, struct change_list *list, struct error *error);

/* Once the command is dead. `scratch` is the descriptor of the scratch file system, or -1. */
void changes_finish(const struct plan *plan, int scratch, tool_runner *run_tool,
                    struct change_list *list, strings *warnings);
