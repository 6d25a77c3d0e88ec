/* Prepares the image and the packages that a policy names; see package_cache.h. */
#include "features/packages/package_cache.h"

#include "base/path_directories.h"
#include "features/packages/cache_entry.h"
#include "plan/sbx_state_dirs.h"
#include "run/supervisor.h"

#include <errno.h>
#include <stdio.h>

bool cache_wait(struct cache *cache, int fd, nanos time)
{
    struct pollfd fds[] = {{.fd = cache->runner->signals, .events = POLLIN},
                           {.fd = fd, .events = POLLIN}};
    if (!system_poll(fds, COUNT(fds), time))
        return fail_errno(cache->error, "cannot poll while preparing a cache entry");
    for (int signo; (signo = system_next_signal(cache->runner->signals));)
        if (supervisor_stops_on(signo) && !cache->stop_signal)
            cache->stop_signal = signo;
    return !cache->stop_signal;
}

/* Prepare the image first, because the installers run in it. */
static bool prepare_all(struct cache *cache, struct policy_layers *layers, bool command_known)
{
    static bool (*const prepare[])(struct cache *,
                                   struct dependency *) = {[DEPENDENCY_IMAGE] = image_prepare,
                                                           [DEPENDENCY_PIP] = pip_prepare,
                                                           [DEPENDENCY_NPM] = npm_prepare};
    const struct policy *policy = cache->policy;
    if (!(cache->path = state_package_cache(cache->arena, layers)))
        return fail_setting(cache->error, dependency_first_missing(policy),
                            "there is no cache directory; set HOME or XDG_CACHE_HOME");
    for (enum dependency_kind kind = 0; kind < DEPENDENCY_KINDS; kind++) {
        if (!dependency_is_missing(policy, kind) ||
            (kind == DEPENDENCY_PIP && !command_known && dependency_reads_script(policy)))
            continue;
        cache->setting = policy_get(policy, dependency_key(kind));
        struct dependency made = {.last = cache->setting, .root = policy_get(policy, KEY_ROOT)};
        if (prepare[kind](cache, &made))
            layers->dependencies.made[kind] = made;
        else if (cache->runner || cache->error->count > 0)
            return false;
        else if (kind == DEPENDENCY_IMAGE)
            break;
    }
    return true;
}

static const struct policy *prepare_policy_copy(struct cache *cache, bool command_known,
                                                struct outcome *outcome)
{
    if (!dependency_first_missing(cache->policy))
        return cache->policy;
    AUTO_UMASK mode_t mask = path_own_umask();
    struct policy_layers *layers = arena_alloc(cache->arena, 1, sizeof *layers);
    struct policy *policy = arena_alloc(cache->arena, 1, sizeof *policy);
    *layers = *cache->policy->layers;
    *policy = *cache->policy;
    policy->layers = layers;
    cache->policy = policy;
    cache->error = &outcome->error;
    if (prepare_all(cache, layers, command_known))
        return policy;
    if (cache->stop_signal) {
        *outcome = (struct outcome){.stop_signal = cache->stop_signal};
        outcome_judge(cache->arena, outcome);
    }
    return NULL;
}

const struct policy *packages_provide(struct arena *arena, struct runner *runner,
                                      const struct policy *policy,
                                      const struct run_options *options, struct outcome *outcome)
{
    struct cache cache = {.arena = arena, .runner = runner, .policy = policy, .options = options};
    return prepare_policy_copy(&cache, true, outcome);
}

bool packages_provide_layers(struct arena *arena, struct runner *runner,
                             struct policy_layers *layers, const struct policy *policy,
                             const struct run_options *options, struct error *error)
{
    struct cache cache = {.arena = arena, .runner = runner, .policy = policy, .options = options};
    struct outcome outcome = {0};
    const struct policy *prepared = prepare_policy_copy(&cache, false, &outcome);
    if (!prepared)
        return outcome.message ? fail(error, "%s", outcome.message)
                               : fail_with(error, NULL, &outcome.error);
    layers->dependencies = prepared->layers->dependencies;
    return true;
}

bool package_cache_evict(struct arena *arena, const char *cache, const char *path,
                         struct error *error)
{
    const char *trash =
        text_format(arena, "%s/removed-%s", path_parent(arena, cache), system_unique_name(arena));
    if (rename(path, trash) < 0)
        return errno == ENOENT || fail_errno(error, "cannot remove %s", path);
    return path_remove_tree(AT_FDCWD, trash) || fail_errno(error, "cannot remove %s", trash);
}
