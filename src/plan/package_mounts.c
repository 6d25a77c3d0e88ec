/* Makes installed packages visible, and keeps the package cache read-only. Runs in the
 * supervisor. */
#include "plan/plan.h"

#include "plan/sbx_state_dirs.h"

#include <string.h>

/* Node looks in this directory of every ancestor, for `import` as for `require`. */
#define NODE_MODULES "/node_modules"

/* sbx hides its cache, but a write rule at or beneath it would override that. Compare path strings
 * first, so that other runs make no system call here. */
static bool protect_package_cache(struct plan *plan, struct error *error)
{
    const struct policy_layers *layers = plan->policy->layers;
    strings own = {0};
    vec_each (rule, &plan->view.asked)
        if (rule->kind == MOUNT_HIDE && !rule->setting && rule->source)
            vec_push(plan->arena, &own, rule->source);
    vec_each (rule, &plan->view.asked) {
        bool writes = (rule->kind == MOUNT_WRITE || rule->kind == MOUNT_OVERLAY) && rule->source;
        if (!writes || !rule->setting || layers->dependencies.filling ||
            (!strstr(rule->source, STATE_PACKAGE_CACHE) && !strings_have(&own, rule->source)))
            continue;
        const char *cache_dir = state_package_cache(plan->arena, layers);
        if (cache_dir && (path_within(rule->source, cache_dir) ||
                          text_equal(rule->source, path_parent(plan->arena, cache_dir))))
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
    const char *assignment =
        text_format(plan->arena, "%s=%s%s%s", name, directory, *old ? ":" : "", old);
    plan_set_variable(plan, assignment)->inherited = inherited;
}

static bool show_packages(struct plan *plan, enum dependency_kind kind, struct error *error)
{
    const struct dependency *dependency = dependency_of(plan->policy, kind);
    struct stat status;
    if (!dependency || !dependency->tree)
        return true;
    bool moved = kind == DEPENDENCY_NPM && plan->backend->mounts;
    if (lstat(dependency->tree, &status) < 0)
        return fail_errno(error, "cannot use %s", dependency->tree);
    if (!moved && strchr(dependency->tree, ':'))
        return fail(error, "a search path cannot hold %s; set XDG_CACHE_HOME to one with no colon",
                    dependency->tree);
    const char *path = moved ? NODE_MODULES : dependency->tree;
    struct rule *rule = view_place(&plan->view, MOUNT_READ, path);
    view_note_source(rule, dependency->tree, &status);
    rule->layer = LAYER_LAST;
    rule->setting = dependency->last;
    rule->named = true;
    if (!moved)
        add_to_search(plan, kind == DEPENDENCY_PIP ? "PYTHONPATH" : "NODE_PATH", "", path);
    add_to_search(plan, "PATH", DEFAULT_PATH,
                  path_join(plan->arena, path, kind == DEPENDENCY_PIP ? "bin" : ".bin"));
    return true;
}

bool plan_dependencies(struct plan *plan, struct error *error)
{
    if (!plan->backend->mounts)
        vec_each (setting, &plan->policy->values[KEY_NPM])
            plan_add_gap(plan, KEY_NPM, *setting,
                         "it cannot mount " NODE_MODULES ", so require finds the packages and "
                         "import does not");
    const struct setting *missing = dependency_first_missing(plan->policy);
    if (missing)
        vec_push(plan->arena, &plan->view.notices,
                 text_format(plan->arena, "what %s names is left out here; a run brings it in",
                             key_get(missing->key)->name));
    return protect_package_cache(plan, error) && show_packages(plan, DEPENDENCY_PIP, error) &&
           show_packages(plan, DEPENDENCY_NPM, error);
}
