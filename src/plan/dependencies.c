/* Shows installed packages to the command, and keeps it from writing to the store. */
#include "plan/plan.h"

#include "plan/state.h"

#include <string.h>

/* Node looks in this directory of every ancestor, for `import` as for `require`. */
#define NODE_MODULES "/node_modules"

/* sbx hides its cache, but a grant on that directory or in it would win. Names are compared first,
 * so that other runs make no system call for this. */
static bool guard_store(struct plan *plan, struct error *error)
{
    const struct layers *layers = plan->policy->layers;
    strings own = {0};
    vec_each (rule, &plan->view.asked)
        if (rule->show == SHOW_HIDE && !rule->setting && rule->source)
            vec_push(plan->arena, &own, rule->source);
    vec_each (rule, &plan->view.asked) {
        bool writes = (rule->show == SHOW_WRITE || rule->show == SHOW_OVERLAY) && rule->source;
        if (!writes || !rule->setting || layers->supplies.filling ||
            (!strstr(rule->source, STATE_STORE) && !strings_have(&own, rule->source)))
            continue;
        const char *store = state_store(plan->arena, layers);
        if (store && (path_within(rule->source, store) ||
                      text_equal(rule->source, path_parent(plan->arena, store))))
            return fail_setting(error, rule->setting,
                                "%s holds sbx's images and packages, which no command may write; "
                                "choose another directory",
                                rule->source);
    }
    return true;
}

static void add_to_search(struct plan *plan, const char *name, const char *otherwise,
                          const char *directory)
{
    const char *old = plan_variable(plan, name) ? plan_variable(plan, name) : otherwise;
    bool inherited = false;
    vec_each (variable, &plan->variables)
        inherited |= variable->inherited && text_equal(variable->name, name);
    plan_set_variable(plan,
                      text_format(plan->arena, "%s=%s%s%s", name, directory, *old ? ":" : "", old));
    vec_each (variable, &plan->variables)
        variable->inherited |= inherited && text_equal(variable->name, name);
}

static bool show_packages(struct plan *plan, enum supply_kind kind, struct error *error)
{
    const struct supply *supply = supply_of(plan->policy, kind);
    struct stat status;
    if (!supply || !supply->tree)
        return true;
    bool moved = kind == SUPPLY_NPM && plan_mounts_things(plan);
    if (lstat(supply->tree, &status) < 0)
        return fail_errno(error, "cannot use %s", supply->tree);
    if (!moved && strchr(supply->tree, ':'))
        return fail(error, "a search path cannot hold %s; set XDG_CACHE_HOME to one with no colon",
                    supply->tree);
    const char *path = moved ? NODE_MODULES : supply->tree;
    struct rule *rule = view_place(&plan->view, SHOW_READ, path);
    view_note_source(rule, supply->tree, &status);
    rule->layer = LAYER_LAST;
    rule->setting = supply->last;
    rule->named = true;
    if (!moved)
        add_to_search(plan, kind == SUPPLY_PIP ? "PYTHONPATH" : "NODE_PATH", "", path);
    add_to_search(plan, "PATH", "/usr/local/bin:/usr/bin:/bin",
                  path_join(plan->arena, path, kind == SUPPLY_PIP ? "bin" : ".bin"));
    return true;
}

bool plan_supplied(struct plan *plan, struct error *error)
{
    if (!plan_mounts_things(plan))
        vec_each (setting, &plan->policy->values[KEY_NPM])
            plan_lacks(plan, KEY_NPM, *setting,
                       "it cannot mount " NODE_MODULES ", so require finds the packages and "
                       "import does not");
    const struct setting *missing = supplies_missing(plan->policy);
    if (missing)
        vec_push(plan->arena, &plan->view.notices,
                 text_format(plan->arena, "what %s names is left out here; a run brings it in",
                             key_get(missing->key)->name));
    return guard_store(plan, error) && show_packages(plan, SUPPLY_PIP, error) &&
           show_packages(plan, SUPPLY_NPM, error);
}
