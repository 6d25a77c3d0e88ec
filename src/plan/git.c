/* What `write = .git` grants; see git.h. Runs in the supervisor, and trusts nothing in the
 * repository: an earlier run may have written it. The layout is gitrepository-layout(5). */
#include "plan/git.h"

#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_DEPTH = 32
};

static bool has(struct arena *arena, const char *directory, const char *name)
{
    struct stat status;
    return path_look(arena, path_join(arena, directory, name), &status);
}

/* The real path that a one-line file names after `prefix`, or NULL. */
static const char *pointer(struct arena *arena, const char *file, const char *prefix)
{
    struct buffer text = {0};
    if (!io_read_file(arena, AT_FDCWD, file, PATH_MAX, &text) || !text_starts(text.data, prefix))
        return NULL;
    const char *named = text_slice(arena, text.data, strcspn(text.data, "\r\n")) + strlen(prefix);
    struct resolved found =
        path_resolve(arena, "/", path_join(arena, path_parent(arena, file), named));
    return found.missing ? NULL : found.path;
}

/* By files that are protected, since a run could take HEAD away for the next one to put back. */
static bool is_repository(struct arena *arena, const char *directory)
{
    static const char *const marks[] = {"config", "commondir"};
    struct stat status;
    for (size_t i = 0; i < COUNT(marks); i++)
        if (path_look(arena, path_join(arena, directory, marks[i]), &status) &&
            !S_ISDIR(status.st_mode))
            return true;
    return false;
}

static void guard_repository(struct view *view, const char *directory, int depth);

/* A submodule's name may have slashes, so its repository may lie some way down. */
static void guard_beneath(struct view *view, const char *directory, int depth)
{
    if (depth >= MAX_DEPTH) {
        view_restrict(view, SHOW_PROTECT, directory, 0, NULL); /* with whatever hooks it holds */
        return;
    }
    AUTO_CLOSEDIR DIR *entries = io_open_directory(AT_FDCWD, directory);
    for (const struct dirent *entry; entries && (entry = io_next_entry(entries));) {
        const char *path = path_join(view->arena, directory, entry->d_name);
        struct stat status;
        if (!path_look(view->arena, path, &status) || !S_ISDIR(status.st_mode))
            continue;
        if (is_repository(view->arena, path))
            guard_repository(view, path, depth + 1);
        else
            guard_beneath(view, path, depth + 1);
    }
    if (errno != 0)
        path_note_failure(view->arena, directory);
    /* One run could close a directory, for the next to open it and reach the hooks inside. */
    if (access(directory, R_OK | X_OK) < 0 && errno == EACCES)
        view_restrict(view, SHOW_PROTECT, directory, 0, NULL);
}

static void guard_repository(struct view *view, const char *directory, int depth)
{
    static const char *const steering[] = {"hooks", "config", "config.worktree", "commondir",
                                           "gitdir"};
    for (size_t i = 0; i < COUNT(steering); i++) {
        const char *path = path_join(view->arena, directory, steering[i]);
        if (has(view->arena, directory, steering[i]))
            view_restrict(view, SHOW_PROTECT, path, 0, NULL);
        else
            vec_push(view->arena, &view->set_aside, path);
    }
    guard_beneath(view, path_join(view->arena, directory, "modules"), depth);
    guard_beneath(view, path_join(view->arena, directory, "worktrees"), depth);
}

/* A worktree names the file back in its `gitdir`, a submodule in its configuration. */
const char *git_linked_repository(struct arena *arena, const char *file)
{
    const char *own = pointer(arena, file, "gitdir: ");
    if (!own || !has(arena, own, "HEAD"))
        return NULL;
    const char *back = pointer(arena, path_join(arena, own, "gitdir"), "");
    if (back && text_equal(back, file)) {
        const char *worktrees = path_parent(arena, own);
        const char *common = path_parent(arena, worktrees);
        return text_equal(path_name(worktrees), "worktrees") && has(arena, common, "objects")
                   ? common
                   : NULL;
    }
    struct buffer config = {0};
    const char *line = NULL;
    if (!io_read_file(arena, AT_FDCWD, path_join(arena, own, "config"), 1 << 20, &config) ||
        !(line = strstr(config.data, "\tworktree = ")))
        return NULL;
    line += strlen("\tworktree = ");
    const char *tree = path_join(arena, own, text_slice(arena, line, strcspn(line, "\r\n")));
    return text_equal(path_resolve(arena, "/", tree).path, path_parent(arena, file)) ? own : NULL;
}

void git_grant(struct view *view, struct rule *rule)
{
    const struct setting *setting = rule->setting;
    const char *repository = rule->source;
    if (!S_ISDIR(rule->mode)) {
        rule->show = SHOW_READ; /* the file only says where the repository is */
        repository = git_linked_repository(view->arena, rule->source);
        if (!repository ||
            !(rule = view_show(view, SHOW_WRITE, repository, rule->layer, setting))) {
            vec_push(view->arena, &view->notices,
                     text_format(view->arena,
                                 "%s leads to no repository that names it back, so "
                                 "nothing more is writable; name the repository in write",
                                 setting->written));
            return;
        }
        rule->named = true;
    }
    guard_repository(view, repository, 0);
}
