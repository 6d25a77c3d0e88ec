/* Chooses the root and the program that an installer runs with; see installer.h. */
#include "features/packages/installer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returns the run's root directory, or NULL if the run uses the host's programs. */
static const char *custom_root(const struct cache *cache)
{
    const struct dependency *image = dependency_of(cache->policy, DEPENDENCY_IMAGE);
    const struct setting *root = policy_get(cache->policy, KEY_ROOT);
    if (root->number != ROOT_PATH)
        return image ? image->tree : NULL;
    const char *real = path_resolve(cache->arena, "/", root->text).path;
    return text_equal(real, "/") ? NULL : real;
}

static const char *search_path(const struct cache *cache)
{
    const struct dependency *image = dependency_of(cache->policy, DEPENDENCY_IMAGE);
    bool inherits = policy_number(cache->policy, KEY_ENV_INHERIT) != INHERIT_NONE;
    const char *search = inherits ? getenv("PATH") : NULL;
    const char *image_path = NULL;
    if (image)
        vec_each (assignment, &image->environment)
            if (text_starts(*assignment, "PATH="))
                search = image_path = *assignment + strlen("PATH=");
    vec_each (env, &cache->policy->values[KEY_ENV])
        if (text_starts((*env)->text, "PATH=") &&
            !(image_path && (*env)->origin.kind == FROM_PRESET))
            search = (*env)->text + strlen("PATH=");
    return search ? search : DEFAULT_PATH;
}

void installer_set_root(struct cache *cache, struct installer *installer)
{
    const char *root = custom_root(cache);
    buffer_format(cache->arena, &installer->key, "%s\n", root ? root : "");
    installer->helper.use_run_root = root != NULL;
    if (root)
        helper_run_setenv(cache, &installer->helper, "PATH", search_path(cache));
}

/* Makes a program's installation prefix readable, such as /opt/python for /opt/python/bin/python3.
 * If the prefix would expose too much, only the program is made readable. */
static void allow_install_prefix(struct cache *cache, struct installer *installer,
                                 const char *program)
{
    const struct policy_layers *layers = cache->policy->layers;
    const char *prefix = path_parent(cache->arena, path_parent(cache->arena, program));
    bool too_wide = project_is_too_wide(cache->arena, layers, prefix) ||
                    path_within(layers->project, prefix) || text_equal(path_name(prefix), ".local");
    if (!path_within(program, "/usr"))
        helper_run_grant(cache, &installer->helper, KEY_READ, too_wide ? program : prefix);
}

/* Returns the path to execute for a host program, or NULL if it cannot be used. The installer
 * receives the registry's credentials, so it must not come from a directory that a run can write
 * to. For a virtual environment in such a directory, its base interpreter is used. */
static const char *trusted_program(struct cache *cache, struct installer *installer,
                                   const char *path, const char *real)
{
    struct arena *arena = cache->arena;
    strings writable_dirs = writable_dirs_of(arena, cache->policy->layers, cache->policy);
    const char *directory = path_resolve(arena, "/", path_parent(arena, path)).path;
    bool in_writable_dir = writable_dirs_contain(&writable_dirs, directory);
    if (writable_dirs_contain(&writable_dirs, real) ||
        (in_writable_dir && !script_is_python(real)) ||
        (policy_number(cache->policy, KEY_ROOT) < ROOT_HOST && !path_within(real, "/usr") &&
         !path_within(real, "/nix/store")))
        return NULL;
    allow_install_prefix(cache, installer, real);
    if (in_writable_dir || access(path_join(arena, directory, "../pyvenv.cfg"), F_OK) < 0 ||
        access(path_join(arena, directory, "pip"), F_OK) <
            0) /* uv creates environments without pip */
        return real;
    path = path_join(arena, directory, path_name(path));
    allow_install_prefix(cache, installer, path);
    return path;
}

/* An interpreter in a CI runner's tool cache needs LD_LIBRARY_PATH to find its own library. Like
 * the program, a library must not come from a directory that a run can write to. */
static void pass_library_path(struct cache *cache, struct installer *installer,
                              const strings *writable_dirs)
{
    struct arena *arena = cache->arena;
    const char *value = getenv("LD_LIBRARY_PATH");
    if (!value || !(policy_lists(cache->policy, KEY_ENV_KEEP, "LD_LIBRARY_PATH") ||
                    policy_lists(cache->policy, KEY_ENV, "LD_LIBRARY_PATH")))
        return;
    strings directories = text_split(arena, value, ":");
    strings kept = {0};
    vec_each (directory, &directories) {
        struct resolved found = path_resolve(arena, "/", path_join(arena, "/", *directory));
        bool replaceable = false;
        vec_each (link, &found.links)
            replaceable |= writable_dirs_contain(writable_dirs, link->path);
        if (**directory != '/' || found.missing || replaceable ||
            writable_dirs_contain(writable_dirs, found.path) ||
            path_within(cache->policy->layers->project, found.path) ||
            project_is_too_wide(arena, cache->policy->layers, found.path))
            continue;
        helper_run_grant(cache, &installer->helper, KEY_READ, found.path);
        vec_push(arena, &kept, found.path);
    }
    if (kept.count > 0)
        helper_run_setenv(cache, &installer->helper, "LD_LIBRARY_PATH",
                          text_join(arena, &kept, ":"));
}

const char *installer_find(struct cache *cache, struct installer *installer, const char *name)
{
    struct arena *arena = cache->arena;
    const char *root = custom_root(cache);
    strings writable_dirs = writable_dirs_of(arena, cache->policy->layers, cache->policy);
    strings directories = text_split(arena, search_path(cache), ":");
    if (root && !dependency_of(cache->policy, DEPENDENCY_IMAGE) &&
        writable_dirs_contain(&writable_dirs, root))
        directories = (strings){0};
    vec_each (directory, &directories) {
        const char *path =
            path_join(arena, strchr(name, '/') ? cache->policy->layers->cwd : *directory, name);
        struct resolved found = path_resolve(arena, root ? root : "/", path);
        if (**directory != '/' || found.missing || !S_ISREG(found.status.st_mode) ||
            !(found.status.st_mode & S_IXUSR) ||
            (!root && !(path = trusted_program(cache, installer, path, found.path))))
            continue;
        buffer_format(arena, &installer->key, "%s %jd %jd\n", path, (intmax_t)found.status.st_size,
                      (intmax_t)found.status.st_mtime);
        if (!root && !installer->program) {
            pass_library_path(cache, installer, &writable_dirs);
            helper_run_setenv(cache, &installer->helper, "PATH",
                              text_format(arena, "%s:" DEFAULT_PATH, path_parent(arena, path)));
        }
        return path;
    }
    setting_error(cache->error, cache->setting,
                  "there is no %s on the sandbox's PATH outside the writable directories; %s", name,
                  root ? "choose a root that has it" : "install it");
    return NULL;
}
