/* --tighten: narrows a policy that works to what the command used; see learn.h. */
#include "cmd/learn/learn.h"

#include "policy/network_decision.h"
#include "policy/value.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_LISTED_FILES = 4 /* of one tree; for more, their common directory is granted */
};

/* How much is granted. Each level is tried if the command fails under the previous one. */
enum breadth {
    BREADTH_FILES,       /* the files that it opened */
    BREADTH_DIRECTORIES, /* their directories, because calls such as stat(2) are not observed */
    BREADTH_HOME,        /* and the home directory as it was */
    BREADTHS
};

struct tightener {
    struct learner *learner;
    struct trial *used; /* the run under the wider policy */
    const struct view *system;
    enum breadth breadth;
};

static void add_fixed_line(struct learner *learner, enum key_id key, const char *value,
                           const char *reason)
{
    struct policy_line line = {key, text_copy(learner->arena, value),
                               text_copy(learner->arena, reason)};
    vec_each (old, &learner->candidates)
        if (old->state == CANDIDATE_FIXED && old->line.key == key &&
            text_equal(old->line.value, value))
            return;
    vec_each (old, &learner->candidates)
        if (old->line.key == key &&
            (!key_get(key)->list || !*value || text_equal(old->line.value, value)))
            old->state = CANDIDATE_DROPPED;
    vec_push(learner->arena, &learner->candidates,
             (struct candidate){.line = line, .state = CANDIDATE_FIXED});
}

/* Whether the command saw the host's file at `path` only because of `root` or `home`. */
static bool needs_grant(const struct tightener *t, const char *path)
{
    const struct plan *plan = t->used->plan;
    const struct rule *rule = rules_covering(&plan->view.settled, path);
    struct arena *arena = &t->used->arena;
    vec_each (shown, &t->system->asked)
        if (path_within(path, shown->path))
            return false;
    vec_each (followed, &t->system->followed_links)
        if (text_equal(path, followed->link.path))
            return false;
    bool by_default = rule->is_home ? t->breadth < BREADTH_HOME : text_equal(rule->path, "/");
    struct resolved found = path_resolve(arena, "/", path);
    return by_default && !found.missing && rule_access(rule) != ACCESS_NONE &&
           text_equal(text_printable(arena, path), path) && !path_within(found.path, "/proc") &&
           !path_withheld_reason(t->used, found.path, false) &&
           !(S_ISDIR(found.status.st_mode) && directory_is_broad(t->used, found.path));
}

/* The highest directory above a path that is not too broad to grant, or else the path itself. */
static const char *widest_directory(const struct tightener *t, const char *path)
{
    for (const char *above;
         !directory_is_broad(t->used, above = path_parent(&t->used->arena, path));)
        path = above;
    return path;
}

static int by_path(const void *a, const void *b)
{
    return path_compare(*(const char *const *)a, *(const char *const *)b);
}

static bool any_within(const strings *paths, const char *tree)
{
    vec_each (path, paths)
        if (path_within(*path, tree))
            return true;
    return false;
}

/* The sorted paths that need a grant. A directory counts only if nothing in it does: it may just
 * have been passed through. */
static strings used_paths(const struct tightener *t)
{
    struct arena *arena = &t->used->arena;
    const struct audit_result *audit = &t->used->outcome.audit;
    const strings *lists[] = {&audit->read, &audit->links};
    strings all = {0};
    strings leaves = {0};
    for (size_t i = 0; i < COUNT(lists); i++)
        vec_each (path, lists[i])
            if (needs_grant(t, *path))
                vec_push(arena, &all, *path);
    if (all.count > 0)
        qsort((void *)all.items, all.count, sizeof *all.items, by_path);
    vec_each (path, &all)
        if (!path[1] || !path_within(path[1], *path))
            vec_push(arena, &leaves, *path);
    return leaves;
}

/* What the command also wrote to, such as a cache in the scratch home, must not become read-only.
 * It starts empty at first, and is an overlay in the next attempt. */
static void grant(const struct tightener *t, const char *path, const char *reason)
{
    struct stat status;
    bool written = any_within(&t->used->outcome.audit.written, path);
    if (!written ||
        (t->breadth > BREADTH_FILES && stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
        add_fixed_line(t->learner, written ? KEY_OVERLAY : KEY_READ,
                       path_in_policy(t->learner, path), reason);
}

static void grant_used_paths(const struct tightener *t)
{
    struct arena *arena = &t->used->arena;
    strings paths = used_paths(t);
    for (size_t first = 0, end = 0; first < paths.count; first = end) {
        const char *tree = widest_directory(t, paths.items[first]);
        const char *common = paths.items[first];
        for (end = first; end < paths.count && path_within(paths.items[end], tree); end++)
            while (!path_within(paths.items[end], common))
                common = path_parent(arena, common);
        const char *directory = t->breadth == BREADTH_FILES ? common : tree;
        size_t count = end - first;
        if ((count > MAX_LISTED_FILES || t->breadth > BREADTH_FILES) && needs_grant(t, directory))
            grant(t, directory,
                  text_format(arena, "the command uses %zu path%s here, such as %s", count,
                              count == 1 ? "" : "s", paths.items[first]));
        else
            for (size_t i = first; i < end; i++)
                grant(t, paths.items[i], "the command reads it");
    }
}

/* A `read` beneath a writable directory restricts the command, and so stays. */
static bool is_unused(const struct tightener *t, const struct setting *setting)
{
    struct arena *arena = &t->used->arena;
    const struct audit_result *audit = &t->used->outcome.audit;
    const char *path =
        path_resolve(arena, "/", path_join(arena, t->used->layers.project, setting->text)).path;
    return setting->origin.kind == FROM_FILE && !any_within(&audit->read, path) &&
           !any_within(&audit->written, path) && !path_within(t->used->layers.cwd, path) &&
           !(setting->key == KEY_READ &&
             writable_dirs_contain(&t->used->plan->view.writable_dirs, path));
}

/* Clears a list of paths that has an unused item, and lists the others again. */
static void drop_unused_paths(const struct tightener *t, enum key_id key)
{
    struct arena *arena = &t->used->arena;
    const settings *all = &t->used->policy.values[key];
    bool unused = false;
    vec_each (setting, all)
        unused |= is_unused(t, *setting);
    if (!unused)
        return;
    add_fixed_line(t->learner, key, "", "drops the paths that the command did not use");
    vec_each (item, all) {
        const struct setting *setting = *item;
        bool as_written = setting->origin.kind == FROM_PRESET ||
                          text_ends(t->learner->file.path, setting->origin.name);
        if (setting->origin.kind <= FROM_FILE && !is_unused(t, setting))
            add_fixed_line(t->learner, key,
                           as_written ? setting->written : value_format(arena, setting, NULL),
                           "kept from the earlier list");
    }
}

/* Under `network = host` only addresses are observed, and no list of hosts can be made of them. */
static void narrow_network(const struct tightener *t)
{
    struct learner *learner = t->learner;
    const struct policy *policy = &t->used->policy;
    const strings *hosts = &t->used->outcome.audit.hosts;
    if (t->used->plan->network == NETWORK_HOST) {
        if (hosts->count == 0)
            add_fixed_line(learner, KEY_NETWORK, "loopback", "the command reaches no host");
        return;
    }
    strings used = {0};
    bool exact = true;
    vec_each (host, hosts) {
        struct endpoint target;
        /* A host that only an allow_request reaches must not get an allow_host. */
        bool restricted = policy_get(policy, KEY_ALLOW_REQUEST) || policy_get(policy, KEY_SECRET);
        if (!endpoint_parse(*host, strlen(*host), 0, &target) ||
            access_is_allowed_port(&t->used->plan->gateway, &target))
            continue;
        if (restricted && !policy_lists(policy, KEY_ALLOW_HOST, *host))
            return;
        vec_push(&t->used->arena, &used, *host);
    }
    vec_each (setting, &policy->values[KEY_ALLOW_HOST])
        exact &= strings_have(&used, (*setting)->text);
    if (exact)
        return;
    add_fixed_line(learner, KEY_ALLOW_HOST, "", "drops the hosts that the command did not use");
    vec_each (host, &used)
        add_fixed_line(learner, KEY_ALLOW_HOST, *host, "the command connects to it");
}

static void add_lines(const struct tightener *t)
{
    const struct policy *policy = &t->used->policy;
    if (t->breadth < BREADTH_HOME) {
        drop_unused_paths(t, KEY_READ);
        drop_unused_paths(t, KEY_WRITE);
    }
    if (policy_number(policy, KEY_ROOT) == ROOT_HOST)
        add_fixed_line(t->learner, KEY_ROOT, "system",
                       "shows the system's programs and libraries, and no other host files");
    if (t->breadth < BREADTH_HOME && policy_number(policy, KEY_HOME) != HOME_EMPTY)
        add_fixed_line(t->learner, KEY_HOME, "empty",
                       "shows none of the home directory but what is listed");
    if (policy_number(policy, KEY_ROOT) <= ROOT_HOST)
        grant_used_paths(t);
    narrow_network(t);
}

/* A flag, a variable or a file that is read later would win over the new line. */
static bool check_applies(struct learner *learner)
{
    const struct setting *root = policy_get(&learner->last->policy, KEY_ROOT);
    return root->number != ROOT_HOST || root->origin.kind <= FROM_FILE ||
           fail_setting(learner->error, root,
                        "this overrides the root that --tighten sets; leave it out");
}

enum trial_result tighten(struct learner *learner)
{
    if (!check_applies(learner))
        return TRIAL_STOP;
    /* Run again, because the last trial of search_minimize usually failed and observed nothing. */
    enum trial_result result =
        learner->trials == 1 ? TRIAL_PASSED : trial_run(learner, OBSERVE_ACCESS);
    if (result != TRIAL_PASSED)
        return result;
    struct tightener t = {learner, learner->last, builtin_rules_system_view(learner->arena),
                          BREADTH_FILES};
    learner->untightened = t.used;

    VEC(struct candidate) found = {0};
    vec_each (candidate, &learner->candidates)
        if (candidate_applies(learner, candidate))
            vec_push(learner->arena, &found,
                     (struct candidate){.line = candidate->line, .state = CANDIDATE_FIXED});
        else if ((candidate->state == CANDIDATE_PROPOSED ||
                  candidate->state == CANDIDATE_DROPPED) &&
                 candidate->rank >= RANK_ASKED)
            vec_push(learner->arena, &found, *candidate); /* so that it is not asked about again */

    for (; t.breadth < BREADTHS; t.breadth++) {
        learner->candidates = (__typeof__(learner->candidates)){0};
        vec_each (candidate, &found)
            vec_push(learner->arena, &learner->candidates, *candidate);
        add_lines(&t);
        if (learner->options.notify)
            say("trying with only the %s that the command used",
                t.breadth == BREADTH_FILES         ? "files"
                : t.breadth == BREADTH_DIRECTORIES ? "directories"
                                                   : "directories outside home");
        result =
            t.breadth == BREADTH_HOME ? search_add(learner) : trial_run(learner, OBSERVE_ACCESS);
        if (result == TRIAL_PASSED)
            return search_minimize(learner);
        if (result == TRIAL_STOP)
            break;
    }
    return result;
}
