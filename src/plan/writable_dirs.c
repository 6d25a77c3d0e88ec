/* The directories that an earlier run may have written; see writable_dirs.h. */
#include "plan/writable_dirs.h"

#include "base/os_compat.h"

#include <stdlib.h>

bool project_is_too_wide(struct arena *arena, const struct policy_layers *layers,
                         const char *directory)
{
    static const char *const system[] = {"/dev", "/proc", "/sys"};
    for (size_t i = 0; i < COUNT(system); i++)
        if (path_within(directory, system[i]) && !text_starts(directory, "/dev/shm/"))
            return true;
    /* If home is an ancestor of the real current directory, it needs no resolving. */
    if (layers->home && path_within(layers->cwd, layers->home))
        return path_within(layers->home, directory);
    return text_equal(directory, "/") ||
           (layers->home && path_within(path_resolve(arena, "/", layers->home).path, directory));
}

strings writable_dirs_of(struct arena *arena, const struct policy_layers *layers,
                         const struct policy *policy)
{
    strings writable_dirs = {0};
    if (!project_is_too_wide(arena, layers, layers->project))
        vec_push(arena, &writable_dirs, layers->project);
    const enum key_id keys[] = {KEY_WRITE, KEY_OVERLAY, KEY_MOUNT};
    for (size_t i = 0; policy && i < COUNT(keys); i++)
        vec_each (item, &policy->values[keys[i]])
            if ((*item)->text[0] == '/' && (keys[i] != KEY_MOUNT || (*item)->writable))
                vec_push(arena, &writable_dirs, path_resolve(arena, "/", (*item)->text).path);
    return writable_dirs;
}

bool writable_dirs_contain(const strings *writable_dirs, const char *path)
{
    vec_each (tree, writable_dirs)
        if (path_within(path, *tree))
            return true;
    return false;
}

bool writable_dirs_check_links(const strings *writable_dirs, const struct resolved *found,
                               bool *via_untrusted_link, struct error *error)
{
    bool followed = false;
    vec_each (link, &found->links) {
        bool inside = false;
        bool stays = false;
        vec_each (tree, writable_dirs)
            if (path_within(link->path, *tree)) {
                inside = true;
                stays |= path_within(found->path, *tree);
            }
        if (inside && !stays)
            return fail(error,
                        "%s is a symbolic link that leads out of a writable directory, and a "
                        "run could have left it; name its target instead",
                        link->path);
        followed |= inside;
    }
    if (via_untrusted_link)
        *via_untrusted_link = followed;
    return true;
}

bool writable_dirs_check_unmodified(const struct policy_layers *layers,
                                    const struct resolved *found, struct error *error)
{
    bool via_untrusted_link = false;
    return writable_dirs_check_links(&layers->job_writable_dirs, found, &via_untrusted_link,
                                     error) &&
           (!writable_dirs_contain(&layers->job_writable_dirs, found->path) ||
            (!via_untrusted_link &&
             clock_from_timespec(found->status.st_ctim) < layers->jobs_began) ||
            fail(error,
                 "%s is a link or has changed during the batch, where jobs can write; keep a job's "
                 "policy and package lists outside the writable directories",
                 found->path));
}

const char *writable_dirs_find_program(struct arena *arena, const strings *writable_dirs,
                                       const char *name)
{
    strings directories = text_split(arena, getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin", ":");
    vec_each (directory, &directories) {
        const char *path = path_find_program(arena, name, *directory);
        if (path && !writable_dirs_contain(writable_dirs, path) &&
            !writable_dirs_contain(writable_dirs, path_resolve(arena, "/", *directory).path) &&
            !writable_dirs_contain(writable_dirs, path_resolve(arena, "/", path).path))
            return path;
    }
    return NULL;
}
