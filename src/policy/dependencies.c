/* Matches what the store has made with what a policy asks for; see dependencies.h. */
#include "policy/dependencies.h"

#include "policy/policy.h"

enum key_id supply_key(enum supply_kind kind)
{
    return kind == SUPPLY_IMAGE ? KEY_ROOT : kind == SUPPLY_PIP ? KEY_PIP : KEY_NPM;
}

static const struct setting *asking(const struct policy *policy, enum supply_kind kind)
{
    const struct setting *last = policy_get(policy, supply_key(kind));
    return kind == SUPPLY_IMAGE && last->number <= ROOT_PATH ? NULL : last;
}

const struct supply *supply_of(const struct policy *policy, enum supply_kind kind)
{
    const struct supply *made = &policy->layers->supplies.made[kind];
    return made->last && made->last == asking(policy, kind) &&
                   made->root == policy_get(policy, KEY_ROOT)
               ? made
               : NULL;
}

bool supply_is_missing(const struct policy *policy, enum supply_kind kind)
{
    return asking(policy, kind) && !supply_of(policy, kind);
}

const struct setting *supplies_missing(const struct policy *policy)
{
    for (enum supply_kind kind = 0; kind < SUPPLY_KINDS; kind++)
        if (supply_is_missing(policy, kind))
            return asking(policy, kind);
    return NULL;
}
