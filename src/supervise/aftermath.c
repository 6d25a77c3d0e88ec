/* What a finished run left; see aftermath.h. */
#include "supervise/aftermath.h"

#include "supervise/quarantine.h"
#include "supervise/tool.h"
#include "util/io.h"
#include "util/system.h"
#include "workspace/store.h"

#include <errno.h>
#include <string.h>

enum {
    NAMED_DISCARDS = 3,
    MAX_DEPTH = 32
};

/* Where tools keep what they can make again, under the home directory. */
static const char *const caches[] = {
    ".cache",
    ".npm",
    ".yarn",
    ".cargo",
    ".rustup",
    ".m2",
    ".gradle",
    ".ivy2",
    ".ccache",
    ".java",
    ".nv",
    "go",
    ".config/go",
    ".config/configstore",
    ".local/share/pnpm",
    ".local/state",
    ".pyenv",
    ".lesshst",
    ".viminfo",
    ".wget-hsts",
};

static bool is_cache(const char *path)
{
    for (size_t i = 0; i < COUNT(caches); i++)
        if (path_within(path, caches[i]))
            return true;
    return text_ends(path, "_history") || text_equal(path_name(path), "__pycache__");
}

/* Lists what the command changed in the scratch layer on the home directory. */
static void find_discards(const struct plan *plan, int at, const char *name, const char *path,
                          int depth, strings *found)
{
    AUTO_CLOSEDIR DIR *directory = depth < MAX_DEPTH ? io_open_directory(at, name) : NULL;
    for (const struct dirent *entry;
         directory && found->count <= NAMED_DISCARDS && (entry = io_next_entry(directory));) {
        const char *child =
            text_format(plan->arena, "%s%s%s", path, *path ? "/" : "", entry->d_name);
        const struct rule *own =
            rules_at(&plan->mounts, path_join(plan->arena, plan->view.home, child));
        if (is_cache(child) || (own && (!own->whiteout || entry->d_type == DT_CHR)))
            continue;
        if (entry->d_type == DT_DIR)
            find_discards(plan, dirfd(directory), entry->d_name, child, depth + 1, found);
        else
            vec_push(plan->arena, found, text_format(plan->arena, "~/%s", child));
    }
}

static void note_discards(const struct plan *plan, int scratch, struct outcome *outcome)
{
    const struct rule *home =
        plan->view.scratch_home ? rules_at(&plan->mounts, plan->view.home) : NULL;
    strings found = {0};
    if (scratch < 0 || !home || home->show != SHOW_OVERLAY || !home->is_home)
        return;
    find_discards(plan, scratch, text_format(plan->arena, "%td", home - plan->mounts.items), "", 0,
                  &found);
    if (found.count > NAMED_DISCARDS)
        found.items[NAMED_DISCARDS] = "and more";
    if (found.count > 0)
        vec_push(plan->arena, &outcome->notices,
                 text_format(plan->arena,
                             "changes to the home directory were thrown away: %s; keep such a path "
                             "with write or cache",
                             text_join(plan->arena, &found, ", ")));
}

bool aftermath_prepare(const struct plan *plan, enum listing listing, struct outcome *outcome)
{
    outcome->changes.listing = listing;
    return store_prepare(plan, &outcome->error) &&
           changes_begin(plan, &outcome->changes, &outcome->error);
}

void aftermath_inspect(const struct plan *plan, int scratch, struct outcome *outcome)
{
    struct arena *arena = plan->arena;
    note_discards(plan, scratch, outcome);
    quarantine_finish(plan, outcome);
    changes_finish(plan, scratch, tool_run, &outcome->changes, &outcome->warnings);
    if (*plan->task.private_tmp && !path_remove_tree(AT_FDCWD, plan->task.private_tmp))
        vec_push(
            arena, &outcome->warnings,
            text_format(arena, "cannot remove %s: %s", plan->task.private_tmp, strerror(errno)));
}
