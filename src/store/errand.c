/* Runs tar or an installer in a sandbox of its own; see struct errand in entry.h. Of the run's
 * policy it takes only what narrows the sandbox or says how this machine can build one. */
#include "store/entry.h"

#include "supervise/supervisor.h"
#include "util/io.h"

enum {
    SHOWN_LINES = 12,
    SHOWN_WIDTH = 240
};

void errand_grant(struct store *store, struct errand *errand, enum key_id key, const char *text)
{
    vec_push(store->arena, &errand->grants.overrides,
             (struct override){key, text,
                               text_format(store->arena, "the sandbox for %s", errand->name)});
}

void errand_set(struct store *store, struct errand *errand, const char *name, const char *value)
{
    errand_grant(store, errand, KEY_ENV, text_format(store->arena, "%s=%s", name, value));
}

static void describe(struct store *store, struct errand *base)
{
    static const struct override fixed[] = {
        {.key = KEY_DISCOVER, .text = "no"},
        {.key = KEY_ROOT, .text = "system"},
        {.key = KEY_WRITE},
        {.key = KEY_READ},
        {.key = KEY_NETWORK, .text = "none"},
        {.key = KEY_ENV_INHERIT, .text = "none"},
        {.key = KEY_ENV, .text = "PATH=" USUAL_PATH},
        {.key = KEY_ENV, .text = "LANG=C.UTF-8"},
        {.key = KEY_TIMEOUT, .text = "1h"},
        {.key = KEY_OUTPUT_SIZE, .text = "16M"},
        {.key = KEY_OUTPUT_OVERFLOW, .text = "truncate"},
    };
    const struct policy *policy = store->policy;
    for (size_t i = 0; i < COUNT(fixed); i++)
        errand_grant(store, base, fixed[i].key, fixed[i].text);
    errand_grant(store, base, KEY_WRITE, store->scratch);
    errand_grant(store, base, KEY_WORKDIR, store->scratch);
    if (policy_number(policy, KEY_BACKEND) <= BACKEND_BWRAP)
        errand_grant(store, base, KEY_BACKEND, policy_get(policy, KEY_BACKEND)->text);
    vec_each (waiver, &policy->values[KEY_WAIVE])
        if ((*waiver)->number >= KEY_COUNT || (*waiver)->number == KEY_HOSTNAME)
            errand_grant(store, base, KEY_WAIVE, (*waiver)->text);
}

/* In the first layer, so that the errand's own grants beat it. */
static void hide(struct store *store, struct layers *layers, const char *path)
{
    struct setting *setting = arena_alloc(store->arena, 1, sizeof *setting);
    *setting = (struct setting){.key = KEY_HIDE,
                                .origin = {.kind = FROM_FLAG, .name = "the run's policy"},
                                .text = path,
                                .written = path};
    vec_push(store->arena, &layers->stack, setting);
}

/* A project or a hidden file may lie among the system's files, as /usr/src/app does. */
static void hide_secrets(struct store *store, struct layers *layers)
{
    const struct layers *own = store->policy->layers;
    bool whole = !trees_too_wide(store->arena, own, own->project);
    if (whole)
        hide(store, layers, own->project);
    vec_each (item, &store->policy->values[KEY_HIDE]) {
        if (!(*item)->pattern)
            hide(store, layers, path_join(store->arena, own->project, (*item)->text));
        vec_each (path, &(*item)->matches)
            if (!whole || !path_within(*path, own->project))
                hide(store, layers, *path);
    }
}

static bool explain_failure(struct store *store, const struct errand *errand,
                            const struct outcome *outcome)
{
    setting_error(store->error, store->setting, "%s failed in its sandbox%s%s", errand->name,
                  outcome->message ? ": " : "", outcome->message ? outcome->message : "");
    vec_each (refusal, &outcome->refusals)
        error_add(store->error, false, "  it may reach only the registry, and not %s",
                  refusal->target);
    const char *said = outcome->output[STREAM_ERR].bytes.data;
    strings lines = text_split(store->arena, said ? said : "", "\r\n");
    /* npm puts the cause first, and pip last. */
    for (size_t i = 0; i < lines.count; i++)
        if (i < SHOWN_LINES / 2 || i + SHOWN_LINES / 2 >= lines.count)
            error_add(store->error, false, "  %.*s", SHOWN_WIDTH, lines.items[i]);
        else if (i == SHOWN_LINES / 2)
            error_add(store->error, false, "  ...");
    return fail_with(store->error, NULL, &outcome->error);
}

struct gauge {
    struct residence residence; /* first, so that a pointer to it is one to the gauge */
    const struct store *store;
    struct error excess;
};

static bool prepare(struct residence *self, struct plan *plan, struct error *error)
{
    (void)self, (void)plan, (void)error;
    return true;
}

static void watch(struct residence *self, struct supervisor *supervisor)
{
    struct gauge *gauge = (struct gauge *)self;
    supervisor->backstop = NEVER;
    for (bool running = true; running;) {
        running = supervisor_turn(supervisor, NULL, 0, clock_now() + 20 * MILLISECOND);
        if (gauge->excess.count == 0 && !entry_fits(gauge->store, &gauge->excess))
            supervisor_end(supervisor, SIGKILL);
    }
    if (supervisor->reported)
        supervisor_watch(supervisor); /* for the rest of the output */
}

bool errand_run(struct store *store, const struct errand *errand, const strings *argv)
{
    struct arena *arena = store->arena;
    struct errand base = {errand->name, .grants = {.ignore_variables = true}};
    struct layers layers;
    struct policy policy;
    struct outcome outcome;
    describe(store, &base);
    if (!layers_load(arena, &base.grants, &layers, store->error))
        return false;
    hide_secrets(store, &layers);
    layers.project = layers.cwd = store->scratch;
    layers.supplies.filling = true;
    if (!layers_add(arena, &errand->grants, &layers, store->error))
        return false;
    if (errand->in_own_root) {
        vec_push(arena, &layers.stack, store->policy->values[KEY_ROOT].items[0]);
        layers.supplies.made[SUPPLY_IMAGE] = store->policy->layers->supplies.made[SUPPLY_IMAGE];
    }
    policy_merge(arena, &layers, 0, 0, &policy);

    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct gauge gauge = {.residence = {prepare, watch}, .store = store};
    struct run_options options = {.argv = *argv,
                                  .residence = &gauge.residence,
                                  .streams = {nothing, -1, -1},
                                  .capture = {false, true},
                                  .no_terminal = true,
                                  .report_fd = -1};
    if (nothing < 0)
        return fail_errno(store->error, "cannot open /dev/null");
    run(arena, store->runner, &policy, &options, &outcome);
    store->stop_signal = outcome.stop_signal;
    if (gauge.excess.count > 0)
        return fail_with(store->error, NULL, &gauge.excess);
    return outcome.verdict == VERDICT_OK || explain_failure(store, errand, &outcome);
}
