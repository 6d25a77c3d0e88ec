/* Checks that the session's refs would have all their objects on the host, where `git gc` may have
 * pruned some that only the session still uses. Runs in the child of owner_run; git runs in a
 * sandbox, since the command wrote the files that it reads. */
#include "features/overlay/apply.h"

#include "backend/backend.h"
#include "run/run.h"

/* It starts in the host's git directory. $upper is the same directory in the layer. */
static const char script[] =
    "command -v git >/dev/null || exit 0\n"
    "[ ! -d \"$upper/objects\" ] || export GIT_OBJECT_DIRECTORY=\"$upper/objects\" "
    "GIT_ALTERNATE_OBJECT_DIRECTORIES=objects\n"
    "find \"$upper/refs\" \"$upper/packed-refs\" \"$upper/HEAD\" -type f -exec cat {} + "
    "2>/dev/null | grep -aoE '^[0-9a-f]{40,64}' |\n"
    "git --git-dir=. rev-list --objects --quiet --stdin --not --all";

const char *git_objects_check(struct arena *arena, const struct layer *layer, const char *gitdir)
{
    if (!path_within(gitdir, layer->tree) || access(path_join(arena, gitdir, "HEAD"), F_OK) < 0 ||
        access(path_join(arena, gitdir, "objects"), F_OK) < 0)
        return NULL;
    const char *upper =
        path_join(arena, layer_upper_path(arena, layer), path_rest(gitdir, layer->tree));
    struct resolved found = path_resolve(arena, "/", upper);
    if (found.missing || found.links.count > 0)
        return NULL; /* the session deleted it, or put a link in its place */
    struct sandboxed_script call = {
        .script = text_format(arena, "upper=%s\n%s", text_shell_word(arena, upper), script),
        .backend = backends[0],
        .timeout = "5m"};
    struct buffer output;
    struct error cause = {0};
    strings_add(arena, &call.shown, gitdir, upper);
    return sandboxed_script_run(arena, &call, &output, &cause)
               ? NULL
               : text_format(arena,
                             "the host may lack objects that the session's commits need (%s)",
                             text_trim(arena, cause.text));
}
