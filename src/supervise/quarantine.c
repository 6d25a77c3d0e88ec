/* Protected names that a run created; see quarantine.h. */
#include "supervise/quarantine.h"

#include "util/io.h"
#include "util/system.h"

#include <errno.h>
#include <string.h>

static void set_aside(const struct plan *plan, const char *path, struct outcome *outcome)
{
    struct arena *arena = plan->arena;
    struct stat status;
    if (lstat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR))
        return;
    /* The run may have closed the directory to keep its file in place. */
    AUTO_CLOSE int parent = path_open(AT_FDCWD, path_parent(arena, path), O_PATH | O_DIRECTORY, 0);
    if (parent >= 0 && fstat(parent, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(path_parent(arena, path), (status.st_mode & 07777) | S_IRWXU);
    const char *aside =
        text_format(arena, "%s.set-aside-%s", path_name(path), system_unique_name(arena));
    if (parent >= 0 && renameat(parent, path_name(path), parent, aside) == 0)
        vec_push(arena, &outcome->warnings,
                 text_format(arena,
                             "the run made %s, which would steer git; it was set aside as %s", path,
                             aside));
    else if (errno != ENOENT)
        vec_push(arena, &outcome->warnings,
                 text_format(arena,
                             "the run made %s, which would steer git, and it cannot be set aside "
                             "(%s); remove it before you run git",
                             path, strerror(errno)));
}

void quarantine_finish(const struct plan *plan, struct outcome *outcome)
{
    struct arena *arena = plan->arena;
    struct stat status;
    vec_each (path, &plan->view.set_aside)
        set_aside(plan, *path, outcome);
    vec_each (path, &plan->view.unborn) {
        if (lstat(*path, &status) < 0 ||
            (plan->request->report && text_equal(*path, plan->request->report)))
            continue;
        const char *warning = text_format(
            arena, "the run made %s, a protected name; look at it before you use it", *path);
        if (!strings_have(&outcome->warnings, warning))
            vec_push(arena, &outcome->warnings, warning);
    }
}
