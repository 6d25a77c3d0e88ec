/* Plans allow_command and deny_command in the supervisor. A denied program is hidden, and only
 * allowed ones get Landlock's execute right. Both resolve links, so an alias changes nothing. */
#include "plan/plan.h"

#include "plan/shared_libraries.h"

#include <stdlib.h>
#include <string.h>

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Returns the item's path or, for a bare name, its path in every PATH directory. */
static strings places(const struct plan *plan, const struct setting *setting)
{
    struct arena *arena = plan->arena;
    strings paths = {0};
    if (strchr(setting->text, '/')) {
        vec_push(arena, &paths, view_path_of(&plan->view, setting->text));
        return paths;
    }
    const char *search = plan_variable(plan, "PATH");
    /* Search the caller's PATH too, so that a policy cannot evade a denial by changing PATH. */
    if (setting->key == KEY_DENY_COMMAND && getenv("PATH"))
        search = text_format(arena, "%s:%s", search ? search : "", getenv("PATH"));
    strings directories =
        text_split(arena, text_format(arena, "%s:" USUAL_PATH, search ? search : ""), ":");
    vec_each (directory, &directories) {
        const char *path =
            path_join(arena, path_join(arena, plan->spec.workdir, *directory), setting->text);
        struct stat status;
        if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
            vec_push(arena, &paths, path);
    }
    return paths;
}

/* The real path of a file, inside the sandbox and on the host. Returns false if it is missing. */
static bool locate(const struct plan *plan, const char *path, const char **inside,
                   const char **host)
{
    const char *root = plan->view.image ? plan->view.image : "/";
    struct resolved found = path_resolve(plan->arena, root, path);
    if (found.missing && plan->view.image)
        found = path_resolve(plan->arena, root = "/", path);
    *inside = found.path;
    *host = path_join(plan->arena, root, found.path + 1);
    return !found.missing;
}

static void allow(struct plan *plan, const char *path, bool with_loader)
{
    const char *inside = NULL;
    const char *host = NULL;
    if (!locate(plan, path, &inside, &host))
        return;
    plan_add_landlock_rule(plan, inside, RIGHT_EXECUTE);
    if (!with_loader)
        return;
    /* A directory's programs, and a script's interpreter, most likely use the shell's loader. */
    const char *loader = program_loader(plan->arena, host);
    if (!loader && locate(plan, "/bin/sh", &inside, &host))
        loader = program_loader(plan->arena, host);
    if (loader)
        allow(plan, loader, false);
}

void plan_commands(struct plan *plan)
{
    vec_each (setting, &plan->policy->values[KEY_ALLOW_COMMAND]) {
        strings paths = places(plan, *setting);
        vec_each (path, &paths)
            allow(plan, *path, true);
    }
    vec_each (setting, &plan->policy->values[KEY_DENY_COMMAND]) {
        strings paths = places(plan, *setting);
        const char *inside = NULL;
        const char *host = NULL;
        vec_each (path, &paths)
            if (locate(plan, *path, &inside, &host))
                view_restrict(&plan->view, MOUNT_HIDE, host, LAYER_LAST, *setting);
    }
}
