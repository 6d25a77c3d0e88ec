/* Finds the files of a CI runner; see ci_runner_paths.h. They are not listed in policies/ci.ini,
 * because where they are depends on the runner. */
#include "policy/ci_runner_paths.h"

#include "base/io.h"
#include "base/path.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>

const char *const ci_environment_files[] = {"GITHUB_OUTPUT", "GITHUB_ENV",          "GITHUB_PATH",
                                            "GITHUB_STATE",  "GITHUB_STEP_SUMMARY", NULL};

struct search {
    struct arena *arena;
    const char *cwd;
    const char *workspace; /* real, or NULL */
    strings found;
};

static const char *variable_path(struct arena *arena, const char *name)
{
    const char *value = getenv(name);
    return value && value[0] == '/' ? path_resolve(arena, "/", value).path : NULL;
}

/* Some runners set RUNNER_TEMP to /tmp, which is private in any case, and must stay writable. */
static void add(struct search *s, const char *path)
{
    struct stat status;
    if (!path || path_within(s->cwd, path) || path_within(path, "/dev") ||
        text_equal(path, path_resolve(s->arena, "/", "/tmp").path) ||
        !path_lstat(s->arena, path, &status))
        return;
    vec_each (known, &s->found)
        if (path_within(path, *known))
            return;
    vec_push(s->arena, &s->found, path);
}

/* The paths of a directory's entries whose names match a pattern, sorted. */
static strings entries_matching(struct arena *arena, const char *directory, const char *pattern)
{
    strings paths = {0};
    AUTO_CLOSEDIR DIR *listing = io_open_directory(AT_FDCWD, directory);
    for (const struct dirent *entry; listing && (entry = io_next_entry(listing));)
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            vec_push(arena, &paths, path_join(arena, directory, entry->d_name));
    strings_sort(&paths);
    return paths;
}

/* Adds the secrets in a directory where GitHub's runner is installed, if this is one. */
static void add_installation(struct search *s, const char *directory)
{
    static const char *const names[] = {".credentials",
                                        ".credentials_rsaparams",
                                        ".credential_store",
                                        ".proxycredentials",
                                        ".runner",
                                        ".runner_migrated",
                                        ".env",
                                        "_diag",
                                        "_work/_temp"};
    struct stat status;
    if (text_equal(directory, s->cwd) || (s->workspace && path_within(directory, s->workspace)) ||
        (!path_lstat(s->arena, path_join(s->arena, directory, ".runner"), &status) &&
         !path_lstat(s->arena, path_join(s->arena, directory, ".credentials"), &status)))
        return;
    for (size_t i = 0; i < COUNT(names); i++)
        add(s, path_join(s->arena, directory, names[i]));
    strings more = entries_matching(s->arena, directory, ".credential*");
    vec_each (path, &more)
        add(s, *path);
}

static void add_installations_above(struct search *s, const char *path)
{
    for (; path && path[1]; path = path_parent(s->arena, path))
        add_installation(s, path_parent(s->arena, path));
}

/* A hosted runner is installed beside its work directory, and a machine may have several. */
static void add_installations_in_home(struct search *s, const char *home)
{
    strings directories =
        entries_matching(s->arena, path_resolve(s->arena, "/", home).path, "*runner*");
    vec_each (directory, &directories) {
        strings versions = entries_matching(s->arena, *directory, "*");
        add_installation(s, *directory);
        vec_each (version, &versions)
            add_installation(s, *version);
    }
}

strings ci_runner_paths(struct arena *arena, const char *cwd, const char *home)
{
    struct search s = {arena, cwd, variable_path(arena, "GITHUB_WORKSPACE"), {0}};
    const char *temporary = variable_path(arena, "RUNNER_TEMP");
    add(&s, temporary);
    for (const char *const *name = ci_environment_files; *name; name++)
        add(&s, variable_path(arena, *name));
    add_installations_above(&s, cwd);
    add_installations_above(&s, temporary);
    if (home)
        add_installations_in_home(&s, home);

    /* GitLab's runner writes file variables beside the checkout, and its token in config.toml. */
    const char *checkout = variable_path(arena, "CI_PROJECT_DIR");
    if (checkout) {
        add(&s, text_format(arena, "%s.tmp", checkout));
        add(&s, "/etc/gitlab-runner");
    }
    if (home)
        add(&s, path_join(arena, home, ".gitlab-runner"));
    return s.found;
}
