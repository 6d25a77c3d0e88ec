/* sbx trust: approves checked-in policies, lists the approvals, and takes them back. */
#include "plan/trust.h"

#include "cmd/compare_with_commit.h"
#include "cmd/verbs.h"
#include "plan/git.h"
#include "policy/discover.h"

#include <stdio.h>

enum {
    REVOKE,
    LIST,
    REF
};

static const struct run_option own[] = {
    [REVOKE] = {"revoke", 0, NULL, "end the trust in a file"},
    [LIST] = {"list", 0, NULL, "print the files that are trusted"},
    [REF] = {"ref", 0, "COMMIT", "approve only a policy that is the same as in that commit"},
    {0},
};

/* The path under which discovery would find the file. */
static const char *discovered_path(struct arena *arena, const struct policy_layers *layers,
                                   const char *name)
{
    const char *path = path_join(arena, layers->cwd, name);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        path = path_join(arena, path, "sbx.ini");
    return path_join(arena, path_resolve(arena, "/", path_parent(arena, path)).path,
                     path_name(path));
}

/* Approves the file `only`, or with NULL each that was discovered. */
static bool approve_loaded(struct arena *arena, const step_policies *all, const char *only,
                           struct error *error)
{
    size_t count = 0;
    vec_each (file, &all->items[0]->layers.discovered) {
        struct approval approval = {0};
        if (only && !text_equal(file->path, only))
            continue;
        if (!trust_grant(arena, all, file->path, &approval, error))
            return false;
        printf("trusted %s%s\n", text_printable(arena, file->path),
               approval.lines.count ? ", with these lines:" : ", which widens nothing");
        vec_each (line, &approval.lines)
            puts(text_printable(arena, *line));
        vec_each (notice, &approval.notices)
            say("%s", *notice);
        count++;
    }
    return count > 0 || fail(error, "there is no %s to trust", only ? only : "sbx.ini here");
}

static bool approve(struct arena *arena, const char *only, struct error *error)
{
    struct policy_request request = {.ignore_variables = true, .checked_in = only};
    step_policies all = {0};
    if (only && !text_equal(path_name(only), "sbx.ini"))
        return fail(
            error,
            "only a file called sbx.ini is discovered and needs trust; name any other with -p");
    return policy_steps_load(arena, request, &all, error) &&
           approve_loaded(arena, &all, only, error);
}

/* Revokes first, so that no failure leaves an earlier approval in force. That includes a file that
 * is missing or no longer discovered. */
static bool approve_as_in_commit(struct arena *arena, const struct policy_layers *here,
                                 const char *ref, struct error *error)
{
    strings trusted = {0};
    step_policies all = {0};
    struct git_repository repository;
    const char *top = git_find(arena, here->cwd, &repository) ? repository.top : here->cwd;
    if (!trust_list(arena, here, &trusted, error))
        return false;
    vec_each (path, &trusted)
        if (path_within(*path, top) && path_within(here->cwd, path_parent(arena, *path)) &&
            !trust_revoke(arena, here, *path, error))
            return false;
    return load_if_same_as_commit(arena, here, ref, &all, error) &&
           approve_loaded(arena, &all, NULL, error);
}

/* Without a name, it undoes what `sbx trust` does here. */
static bool revoke_trust(struct arena *arena, const struct policy_layers *layers, const char *name,
                         struct error *error)
{
    const char *path = discovered_path(arena, layers, name ? name : ".");
    strings found = {0};
    strings trusted = {0};
    if (!name && (!discover_policies(arena, path, &found, error) ||
                  !trust_list(arena, layers, &trusted, error)))
        return false;
    size_t count = 0;
    vec_each (file, &found)
        if (strings_have(&trusted, *file)) {
            if (!trust_revoke(arena, layers, *file, error))
                return false;
            count++;
        }
    return count > 0 || trust_revoke(arena, layers, path, error);
}

static bool trust_main(struct arena *arena, const struct arguments *arguments, struct error *error)
{
    struct policy_layers layers = {0};
    const char *const *given = arguments->verb_values;
    if (arguments->words.count > (given[LIST] || given[REF] ? 0 : 1) ||
        !!given[LIST] + !!given[REVOKE] + !!given[REF] > 1)
        return fail(error, "usage: sbx trust [FILE], sbx trust --ref COMMIT, sbx trust --revoke "
                           "[FILE], or sbx trust --list");
    const char *name = arguments->words.count ? arguments->words.items[0] : NULL;
    if (name && !*name)
        return fail(error, "the file's name is empty; is a variable unset?");
    if (!layers_locate(arena, &layers, error))
        return false;

    if (given[REF])
        return approve_as_in_commit(arena, &layers, given[REF], error);
    if (given[REVOKE])
        return revoke_trust(arena, &layers, name, error);
    if (!given[LIST])
        return approve(arena, name ? discovered_path(arena, &layers, name) : NULL, error);
    strings paths = {0};
    if (!trust_list(arena, &layers, &paths, error))
        return false;
    vec_each (path, &paths)
        puts(text_printable(arena, *path));
    return true;
}

const struct parsed_verb verb_trust = {
    {"trust", NULL, "[--ref|--revoke|--list] [FILE]", "approve a checked-in policy"},
    .act = trust_main,
    .options = own};
