/* Asks git which changes it ignores. Runs in the supervisor; git runs in a sandbox, since the
 * command may have written the files that git reads. Also recognises a directory that ignores
 * itself, as the caches of pytest and ruff do. */
#include "features/overlay/internal.h"

#include "plan/git.h"
#include "run/run.h"

#define GIT "git -c 'safe.directory=*' -c core.fsmonitor=false "

enum {
    MAX_IGNORE_FILE_BYTES = 4096
};

/* Without --no-index, check-ignore would search the whole index for each path, and fail at a path
 * in a submodule. So tracked files are listed separately, and only if an ignored path may be
 * one. */
static const char ask_ignored[] = GIT "check-ignore --no-index -z --stdin; [ $? -le 1 ]";
static const char ask_tracked[] = GIT "ls-files -z --cached --ignored --exclude-standard";

/* The top of the work tree that holds a directory, or NULL. */
static const char *find_top(struct arena *arena, const char *directory)
{
    for (struct stat status; !text_equal(path_name(directory), ".git");
         directory = path_parent(arena, directory)) {
        if (lstat(path_join(arena, directory, ".git"), &status) == 0 &&
            (!S_ISDIR(status.st_mode) ||
             lstat(path_join(arena, directory, ".git/HEAD"), &status) == 0))
            return directory;
        if (!directory[1])
            break;
    }
    return NULL;
}

/* Returns the name of each change for git, or NULL. "./" keeps a name from being read as pathspec
 * magic. Git fails at a path beyond a link, so skip a directory that was a link or became one. */
static const char **name_all(struct arena *arena, const changeset *list, struct buffer *input)
{
    const char **names = arena_alloc(arena, list->count, sizeof *names);
    strings links = {0};
    const char *replaced_link = NULL;
    vec_each (change, list)
        if (S_ISLNK(change->before.mode | change->after.mode))
            vec_push(arena, &links, change->path);
    strings_sort(&links);
    vec_each (change, list) {
        bool directory = S_ISDIR(change->before.mode | change->after.mode);
        if (directory && strings_sorted_have(&links, change->path))
            replaced_link = change->path;
        if (!*change->path || (replaced_link && path_within(change->path, replaced_link)))
            continue;
        const char *name = text_format(arena, "./%s%s", change->path, directory ? "/" : "");
        add_with_nul(arena, input, name);
        names[change - list->items] = name;
    }
    return names;
}

static bool ask(struct arena *arena, const struct sandboxed_script *call, strings *answer,
                struct error *error)
{
    struct buffer output = {0};
    if (!sandboxed_script_run(arena, call, &output, error))
        return false;
    *answer = split_at_nuls(arena, &output);
    strings_sort(answer);
    return true;
}

bool gitignore_filter(struct arena *arena, const struct backend *backend, const char *tree,
                      changeset *list, struct error *error)
{
    const char *top = list->count > 0 ? find_top(arena, tree) : NULL;
    if (!top)
        return true;
    const char *linked = git_linked_repository(arena, path_join(arena, top, ".git"));
    struct sandboxed_script call = {.script = ask_ignored, .backend = backend, .timeout = "20s"};
    const char **names = name_all(arena, list, &call.input);
    strings ignored = {0};
    strings tracked = {0};
    vec_push(arena, &call.shown, tree);
    vec_push(arena, &call.shown, top);
    if (linked)
        vec_push(arena, &call.shown, linked);
    if (!ask(arena, &call, &ignored, error))
        return false;
    bool maybe_tracked = false;
    for (size_t i = 0; i < list->count; i++) {
        mode_t before = list->items[i].before.mode;
        if (names[i] && !strings_sorted_have(&ignored, names[i]))
            names[i] = NULL;
        maybe_tracked |= names[i] && before && !S_ISDIR(before);
    }
    call.script = ask_tracked;
    if (maybe_tracked && !ask(arena, &call, &tracked, error))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!names[i] || strings_sorted_have(&tracked, list->items[i].path))
            list->items[kept++] = list->items[i];
    list->count = kept;
    return true;
}

bool gitignore_applies_to(struct arena *arena, const char *tree)
{
    return find_top(arena, tree) != NULL;
}

/* Whether a directory's .gitignore has the pattern "*", and makes no exception. */
static bool ignores_itself(int top, const char *directory)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer text = {0};
    AUTO_CLOSE int fd = path_open_regular(top, path_join(&arena, directory, ".gitignore"));
    if (fd < 0 || !io_read_all(&arena, fd, MAX_IGNORE_FILE_BYTES, &text) ||
        strlen(text.data) != text.length)
        return false;
    bool all = false;
    size_t bom = text_bom_length(text.data, text.length);
    strings lines = text_split(&arena, text.data + bom, "\n");
    vec_each (line, &lines) {
        if (**line == '!')
            return false;
        all |= **line == '*' && !(*line)[1 + strspn(*line + 1, " \r")];
    }
    return all;
}

const char *gitignore_find_self_ignoring(struct arena *arena, const struct scan *scan,
                                         const struct change *change, const char *checked)
{
    const char *path = change->path;
    size_t length = strlen(path);
    size_t limit = length + S_ISDIR(change->after.mode);
    for (size_t end = 1; end < limit; end++) {
        if ((end < length && path[end] != '/') ||
            (strncmp(path, checked, end) == 0 && (checked[end] == '/' || !checked[end])))
            continue;
        const char *directory = text_slice(arena, path, end);
        if (!ignores_itself(scan->upper, directory))
            continue;
        AUTO_CLOSEDIR DIR *host = open_entries(scan->lower, directory);
        if (!host && errno == ENOENT)
            return directory;
    }
    return NULL;
}
