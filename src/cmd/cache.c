/* sbx cache: lists and removes what sbx keeps between runs; plan/sbx_state_dirs.h has the layout.
 * Commands wrote what is in a cache, so no link in one is followed. */
#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"
#include "base/path_directories.h"
#include "cmd/verbs.h"
#include "features/packages/package_cache.h"
#include "plan/sbx_state_dirs.h"
#include "policy/discover.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

static const struct run_option own[] = {
    {"all", 0, NULL, "clear everything, not just one project's caches"},
    {0},
};

/* A directory's disk usage, formatted as by du -h; with a "+" if part of it cannot be read. */
static const char *space_used(struct arena *arena, const char *path)
{
    char *roots[] = {text_copy(arena, path), NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    bool partial = !tree;
    double amount = 0;
    for (const FTSENT *entry; tree && (entry = fts_read(tree));)
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR)
            partial = true;
        else if (entry->fts_info != FTS_DP)
            amount += (double)entry->fts_statp->st_blocks / 2;
    partial |= errno != 0;
    if (tree)
        fts_close(tree);

    const char *unit = "KMGT";
    for (; amount >= 1024 && unit[1]; unit++)
        amount /= 1024;
    return text_format(arena, "%.1f%c%s", amount, *unit, partial ? "+" : "");
}

/* Names a project's caches by its path, and a package cache entry by its name and label. */
static const char *name_of(struct arena *arena, const char *path)
{
    struct buffer label = {0};
    if (io_read_file(arena, AT_FDCWD, path_join(arena, path, "project"), PATH_MAX, &label))
        return label.data;
    return io_read_file(arena, AT_FDCWD, path_join(arena, path, "label"), SIZE_MAX, &label)
               ? text_format(arena, "%s: %s", path_name(path), label.data)
               : path;
}

/* Adds the path of each entry. The directory may be a link, or be missing. */
static bool list_directory(struct arena *arena, const char *directory, strings *paths,
                           struct error *error)
{
    AUTO_CLOSEDIR DIR *entries = io_open_directory(AT_FDCWD, text_format(arena, "%s/.", directory));
    for (const struct dirent *entry; entries && (entry = io_next_entry(entries));)
        vec_push(arena, paths, path_join(arena, directory, entry->d_name));
    return errno == (entries ? 0 : ENOENT) || fail_errno(error, "cannot read %s", directory);
}

static bool list(struct arena *arena, const struct policy_layers *layers, struct error *error)
{
    const char *projects = state_projects(arena, layers);
    const char *cache = path_parent(arena, projects);
    const char *packages = path_join(arena, cache, STATE_PACKAGE_CACHE);
    const char *listings = path_parent(arena, state_project_listings(arena, layers));
    const char *saved_homes = state_discarded(arena, layers);
    const char *directories[] = {projects, packages, cache, saved_homes};
    strings paths = {0};
    strings rows = {0}; /* each is "NAME\tSIZE" */
    for (size_t i = 0; i < COUNT(directories); i++)
        if (directories[i] && !list_directory(arena, directories[i], &paths, error))
            return false;
    vec_each (path, &paths) {
        if (*path_name(*path) == '.' || text_equal(*path, projects) || text_equal(*path, packages))
            continue;
        /* In a saved home, a file called "project" or "label" is the command's. */
        bool is_saved_home = saved_homes && path_within(*path, saved_homes);
        const char *name =
            is_saved_home ? *path
            : text_equal(*path, listings)
                ? text_format(arena, "%s: directory listings, removed with their project or --all",
                              path_name(listings))
                : name_of(arena, *path);
        vec_push(
            arena, &rows,
            text_format(arena, "%s\t%s", text_printable(arena, name), space_used(arena, *path)));
    }
    strings_sort(&rows);
    vec_each (row, &rows) {
        int name_length = (int)strcspn(*row, "\t");
        printf("%s\t%.*s\n", *row + name_length + 1, name_length, *row);
    }
    return true;
}

static bool remove_tree(const char *path, struct error *error)
{
    return path_remove_tree(AT_FDCWD, path) || fail_errno(error, "cannot remove %s", path);
}

/* Keeps the directory itself: it may be a link to another disk, and running sandboxes hide it. */
static bool clear_all(struct arena *arena, const struct policy_layers *layers, struct error *error)
{
    const char *directory = state_directory(arena, layers, STATE_CACHE);
    const char *cache_dir = state_package_cache(arena, layers);
    strings paths = {0};
    if (!package_cache_evict(arena, cache_dir, cache_dir, error) ||
        !list_directory(arena, directory, &paths, error))
        return false;
    /* If the package cache exists now, a concurrent run has just made it. */
    vec_each (path, &paths)
        if (!text_equal(path_name(*path), STATE_PACKAGE_CACHE) && !remove_tree(*path, error))
            return false;
    return true;
}

/* The named project need not exist any more. Without a name, the current project is cleared. */
static bool clear_project(struct arena *arena, struct policy_layers *layers, const char *name,
                          struct error *error)
{
    strings policies = {0};
    struct stat status;
    if (name)
        layers->project = path_resolve(arena, "/", path_join(arena, layers->cwd, name)).path;
    else if (!discover_policies(arena, path_join(arena, layers->cwd, "sbx.ini"), &policies, error))
        return false;
    if (policies.count > 0)
        layers->project = path_parent(arena, policies.items[0]);
    const char *cache_dir = state_project(arena, layers);
    bool missing = lstat(cache_dir, &status) < 0 && errno == ENOENT;
    const char *listings = state_project_listings(arena, layers);
    strings paths = {0};
    if (!list_directory(arena, path_parent(arena, listings), &paths, error))
        return false;
    vec_each (path, &paths)
        if (text_starts(path_name(*path), path_name(listings))) {
            missing = false;
            if (!remove_tree(*path, error))
                return false;
        }
    if (missing && name)
        return fail(error, "nothing is kept for %s; `sbx cache list` shows what is",
                    layers->project);
    if (missing)
        say("this project has no caches; packages and images go by their names, or with --all");
    return remove_tree(cache_dir, error);
}

static bool clear_named(struct arena *arena, struct policy_layers *layers, const char *name,
                        struct error *error)
{
    const char *cache_dir = state_package_cache(arena, layers);
    const char *entry = name && !strpbrk(name, "/.") ? path_join(arena, cache_dir, name) : NULL;
    return entry && access(entry, F_OK) == 0 ? package_cache_evict(arena, cache_dir, entry, error)
                                             : clear_project(arena, layers, name, error);
}

static bool cache_main(struct arena *arena, const struct arguments *arguments, struct error *error)
{
    struct policy_layers layers = {0};
    const strings *words = &arguments->words;
    bool all = arguments->verb_values[0] != NULL;
    bool lists = words->count == 1 && !all && text_equal(words->items[0], "list");
    bool clears =
        words->count > 0 && words->count <= (all ? 1 : 2) && text_equal(words->items[0], "clear");
    if (!lists && !clears)
        return fail(
            error,
            "usage: sbx cache list, sbx cache clear [PROJECT|ENTRY], or sbx cache clear --all");
    if (words->count == 2 && !*words->items[1])
        return fail(error, "the project's name is empty; is a variable unset?");
    if (!layers_locate(arena, &layers, error))
        return false;
    if (!state_projects(arena, &layers))
        return fail(error, "there is no place for caches; set HOME or XDG_CACHE_HOME");
    return lists ? list(arena, &layers, error)
           : all ? clear_all(arena, &layers, error)
                 : clear_named(arena, &layers, words->items[1], error);
}

const struct parsed_verb verb_cache = {
    {"cache", NULL, "list|clear [--all|PROJECT|ENTRY]", "show or remove what is kept between runs"},
    .act = cache_main,
    .options = own};
