/* Merges policy layers; see policy.h. */
#include "policy/policy.h"

#include "base/path.h"

#include "policy/units.h"

const struct setting *policy_get(const struct policy *policy, enum key_id key)
{
    const settings *values = &policy->values[key];
    return values->count ? values->items[values->count - 1] : NULL;
}

int64_t policy_number(const struct policy *policy, enum key_id key)
{
    const struct setting *setting = policy_get(policy, key);
    return setting ? setting->number : UNLIMITED;
}

bool policy_says_yes(const struct policy *policy, enum key_id key)
{
    const struct setting *setting = policy_get(policy, key);
    return setting && text_equal(setting->text, "yes");
}

const char *policy_workdir(struct arena *arena, const struct policy *policy)
{
    const struct setting *workdir = policy_get(policy, KEY_WORKDIR);
    return workdir ? path_join(arena, policy->layers->project, workdir->text) : policy->layers->cwd;
}

bool policy_lists(const struct policy *policy, enum key_id key, const char *text)
{
    vec_each (setting, &policy->values[key])
        if (text_equal((*setting)->text, text))
            return true;
    return false;
}

bool policy_tightens(const struct setting *setting, const struct setting *before)
{
    if (!before || setting->key == KEY_CGROUP || setting->key == KEY_ACCOUNTING)
        return true;
    if (setting->key != KEY_CPUSET)
        return setting->number <= before->number;
    struct cpu_list wanted;
    struct cpu_list allowed;
    struct error ignored = {0};
    bool within = !setting->clears && units_parse_cpus(setting->text, &wanted, &ignored) &&
                  units_parse_cpus(before->text, &allowed, &ignored);
    for (size_t cpu = 0; within && cpu < MAX_CPUS; cpu++)
        within = allowed.has[cpu] || !wanted.has[cpu];
    return within;
}

static void apply(struct arena *arena, struct setting *setting, struct policy *policy)
{
    const struct key *key = key_get(setting->key);
    settings *values = &policy->values[setting->key];
    bool limit = !key->list && (text_equal(key->section, "limits") || key->type == TYPE_SIZE);
    if (limit && setting->origin.kind == FROM_VARIABLE &&
        !policy_tightens(setting, policy_get(policy, setting->key)))
        return;

    if (setting->clears || !key->list) {
        size_t kept = 0;
        while (key->type == TYPE_PATTERN && kept < values->count &&
               values->items[kept]->origin.layer == 0)
            kept++;
        values->count = kept;
    }
    if (setting->clears)
        policy->cleared[setting->key] = setting;
    else
        vec_push(arena, values, setting);
}

/* Sets `key` to a value that the key `cause` implies, with the origin of `cause`. */
static void derive(struct arena *arena, struct policy *policy, enum key_id key, int64_t word,
                   enum key_id cause)
{
    struct setting *setting = arena_alloc(arena, 1, sizeof *setting);
    *setting = (struct setting){.key = key,
                                .origin = policy_get(policy, cause)->origin,
                                .text = key_word(arena, key, word),
                                .number = word};
    setting->written = setting->text;
    policy->values[key].items[0] = setting;
}

/* `network = loopback` cancels the hosts of earlier layers, except where it replaces
 * `none`: that is the documented way to enable those hosts. */
static void cancel_earlier_hosts(const struct setting *network, enum key_id key,
                                 struct policy *policy)
{
    settings *hosts = &policy->values[key];
    if (network->number != NETWORK_LOOPBACK || policy_number(policy, KEY_NETWORK) == NETWORK_NONE)
        return;
    size_t kept = 0;
    vec_each (host, hosts)
        if ((*host)->origin.layer == network->origin.layer)
            hosts->items[kept++] = *host;
    hosts->count = kept;
}

void policy_merge(struct arena *arena, const struct policy_layers *layers, unsigned skip_from,
                  unsigned skip_to, struct policy *policy)
{
    *policy = (struct policy){.layers = layers};
    vec_each (setting, &layers->stack) {
        unsigned layer = (*setting)->origin.layer;
        if (layer >= skip_from && layer < skip_to)
            continue;
        /* The trust check skips layers. A skipped layer could set `none`, and then a later layer
         * would not cancel the hosts. */
        if ((*setting)->key == KEY_NETWORK && (skip_to == 0 || layer < skip_from))
            for (enum key_id key = KEY_ALLOW_HOST; key <= KEY_SECRET; key++)
                cancel_earlier_hosts(*setting, key, policy);
        apply(arena, *setting, policy);
    }

    if (policy_number(policy, KEY_ROOT) != ROOT_HOST &&
        policy_get(policy, KEY_HOME)->origin.layer == 0)
        derive(arena, policy, KEY_HOME, HOME_EMPTY, KEY_ROOT);
    for (enum key_id key = KEY_ALLOW_HOST; key <= KEY_SECRET; key++)
        if (policy_number(policy, KEY_NETWORK) == NETWORK_LOOPBACK && policy_get(policy, key))
            derive(arena, policy, KEY_NETWORK, NETWORK_PROXY, key);
}
