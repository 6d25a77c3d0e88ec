/* Matches prepared images and packages to a policy's settings; see prepared_packages.h. */
#include "policy/prepared_packages.h"

#include "policy/policy.h"

enum key_id dependency_key(enum dependency_kind kind)
{
    return kind == DEPENDENCY_IMAGE ? KEY_ROOT : kind == DEPENDENCY_PIP ? KEY_PIP : KEY_NPM;
}

static const struct setting *asking(const struct policy *policy, enum dependency_kind kind)
{
    const struct setting *last = policy_get(policy, dependency_key(kind));
    return kind == DEPENDENCY_IMAGE && last->number <= ROOT_PATH ? NULL : last;
}

const struct dependency *dependency_of(const struct policy *policy, enum dependency_kind kind)
{
    const struct dependency *made = &policy->layers->dependencies.made[kind];
    return made->last && made->last == asking(policy, kind) &&
                   made->root == policy_get(policy, KEY_ROOT)
               ? made
               : NULL;
}

bool dependency_is_missing(const struct policy *policy, enum dependency_kind kind)
{
    return asking(policy, kind) && !dependency_of(policy, kind);
}

const struct setting *dependency_first_missing(const struct policy *policy)
{
    for (enum dependency_kind kind = 0; kind < DEPENDENCY_KINDS; kind++)
        if (dependency_is_missing(policy, kind))
            return asking(policy, kind);
    return NULL;
}

bool dependency_names_script(const struct setting *item)
{
    return item->key == KEY_PIP &&
           (text_equal(item->text, "auto") || text_equal(item->text, "imports"));
}

bool dependency_reads_script(const struct policy *policy)
{
    return policy_lists(policy, KEY_PIP, "auto") || policy_lists(policy, KEY_PIP, "imports");
}
