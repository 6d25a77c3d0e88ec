/* Runs the image unpacker or an installer in its own sandbox; see struct helper_run in
 * cache_entry.h. From the run's policy it takes only restrictions, and the back end and waivers
 * that this machine needs. */
#include "features/packages/cache_entry.h"

#include "backend/backend.h"
#include "base/io.h"
#include "run/supervisor.h"

enum {
    SHOWN_LINES = 12,
    SHOWN_WIDTH = 240
};

void helper_run_grant(struct cache *cache, struct helper_run *helper, enum key_id key,
                      const char *text)
{
    vec_push(cache->arena, &helper->settings.overrides,
             (struct override){key, text,
                               text_format(cache->arena, "the sandbox for %s", helper->name)});
}

void helper_run_setenv(struct cache *cache, struct helper_run *helper, const char *name,
                       const char *value)
{
    helper_run_grant(cache, helper, KEY_ENV, text_format(cache->arena, "%s=%s", name, value));
}

static void add_base_settings(struct cache *cache, struct helper_run *base)
{
    static const struct override fixed[] = {
        {.key = KEY_DISCOVER, .text = "no"},
        {.key = KEY_ROOT, .text = "system"},
        {.key = KEY_WRITE},
        {.key = KEY_READ},
        {.key = KEY_NETWORK, .text = "none"},
        {.key = KEY_ENV_INHERIT, .text = "none"},
        {.key = KEY_ENV, .text = "PATH=" DEFAULT_PATH},
        {.key = KEY_ENV, .text = "LANG=C.UTF-8"},
        {.key = KEY_TIMEOUT, .text = "1h"},
        {.key = KEY_OUTPUT_SIZE, .text = "16M"},
        {.key = KEY_OUTPUT_OVERFLOW, .text = "truncate"},
    };
    const struct policy *policy = cache->policy;
    for (size_t i = 0; i < COUNT(fixed); i++)
        helper_run_grant(cache, base, fixed[i].key, fixed[i].text);
    helper_run_grant(cache, base, KEY_WRITE, cache->scratch);
    helper_run_grant(cache, base, KEY_WORKDIR, cache->scratch);
    if (backend_preferred(policy)->mounts)
        helper_run_grant(cache, base, KEY_BACKEND, policy_get(policy, KEY_BACKEND)->text);
    vec_each (waiver, &policy->values[KEY_WAIVE])
        if ((*waiver)->number >= KEY_COUNT || (*waiver)->number == KEY_HOSTNAME)
            helper_run_grant(cache, base, KEY_WAIVE, (*waiver)->text);
}

/* Adds to the first policy layer, so that the helper's own grants take precedence. */
static void add_hidden_path(struct cache *cache, struct policy_layers *layers, const char *path)
{
    struct setting *setting = arena_alloc(cache->arena, 1, sizeof *setting);
    *setting = (struct setting){.key = KEY_HIDE,
                                .origin = {.kind = FROM_FLAG, .name = "the run's policy"},
                                .text = path,
                                .written = path};
    vec_push(cache->arena, &layers->stack, setting);
}

/* The project or a hidden file may be inside a system directory, such as /usr/src/app. */
static void hide_secrets(struct cache *cache, struct policy_layers *layers)
{
    const struct policy_layers *run_layers = cache->policy->layers;
    bool hide_project = !project_is_too_wide(cache->arena, run_layers, run_layers->project);
    if (hide_project)
        add_hidden_path(cache, layers, run_layers->project);
    vec_each (item, &cache->policy->values[KEY_HIDE]) {
        if (!(*item)->pattern)
            add_hidden_path(cache, layers,
                            path_join(cache->arena, run_layers->project, (*item)->text));
        vec_each (path, &(*item)->matches)
            if (!hide_project || !path_within(*path, run_layers->project))
                add_hidden_path(cache, layers, *path);
    }
}

static bool explain_failure(struct cache *cache, const struct helper_run *helper,
                            const struct outcome *outcome)
{
    setting_error(cache->error, cache->setting, "%s failed in its sandbox%s%s", helper->name,
                  outcome->message ? ": " : "", outcome->message ? outcome->message : "");
    vec_each (refusal, &outcome->refusals)
        error_add(cache->error, false,
                  "  a connection to %s was refused; only the registry is allowed",
                  refusal->target);
    const char *stderr_text = outcome->output[STREAM_ERR].bytes.data;
    strings lines = text_split(cache->arena, stderr_text ? stderr_text : "", "\r\n");
    /* Show both ends of the output: npm prints the cause first, and pip prints it last. */
    for (size_t i = 0; i < lines.count; i++)
        if (i < SHOWN_LINES / 2 || i + SHOWN_LINES / 2 >= lines.count)
            error_add(cache->error, false, "  %.*s", SHOWN_WIDTH, lines.items[i]);
        else if (i == SHOWN_LINES / 2)
            error_add(cache->error, false, "  ...");
    return fail_with(cache->error, NULL, &outcome->error);
}

static size_t wake_soon(void *state, struct pollfd *fds, nanos *until)
{
    (void)state, (void)fds;
    *until = smaller(*until, clock_now() + 20 * MILLISECOND);
    return 0;
}

static void check_space(void *state, struct supervisor *s, const struct pollfd *fds)
{
    const struct cache *cache = state;
    (void)fds;
    if (cache->error->count == 0 && !entry_check_space(cache))
        supervisor_end(s, SIGKILL);
}

bool helper_run_execute(struct cache *cache, const struct helper_run *helper, const strings *argv)
{
    struct arena *arena = cache->arena;
    struct helper_run base = {helper->name, .settings = {.ignore_variables = true}};
    struct policy_layers layers;
    struct policy policy;
    struct outcome outcome;
    add_base_settings(cache, &base);
    if (!layers_load(arena, &base.settings, &layers, cache->error))
        return false;
    hide_secrets(cache, &layers);
    layers.project = layers.cwd = cache->scratch;
    layers.dependencies.filling = true;
    if (!layers_add(arena, &helper->settings, &layers, cache->error))
        return false;
    if (helper->use_run_root) {
        vec_push(arena, &layers.stack, cache->policy->values[KEY_ROOT].items[0]);
        layers.dependencies.made[DEPENDENCY_IMAGE] =
            cache->policy->layers->dependencies.made[DEPENDENCY_IMAGE];
    }
    policy_merge(arena, &layers, 0, 0, &policy);

    AUTO_CLOSE int dev_null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct run_options options = {.argv = *argv,
                                  .own_feature =
                                      &(struct feature){.poll = wake_soon, .event = check_space},
                                  .own_state = cache,
                                  .streams = {dev_null, -1, -1},
                                  .capture = {false, true},
                                  .no_terminal = true,
                                  .report_fd = -1};
    if (dev_null < 0)
        return fail_errno(cache->error, "cannot open /dev/null");
    run(arena, cache->runner, &policy, &options, &outcome);
    cache->stop_signal = outcome.stop_signal;
    if (cache->error->count > 0) /* from check_space */
        return false;
    return outcome.verdict == VERDICT_OK || explain_failure(cache, helper, &outcome);
}
