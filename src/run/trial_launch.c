/* Launches an empty sandbox; see run.h. It goes the same way as any run, up to an exec
 * that finds nothing. */
#include "run/run.h"

#include "base/io.h"

#include <fcntl.h>
#include <string.h>

static bool launch_empty(struct arena *arena, enum key_id key, const char *value,
                         struct machine *machine, struct error *error)
{
    struct policy_request request = {.ignore_variables = true};
    vec_push(arena, &request.overrides, (struct override){KEY_DISCOVER, "no", "probe"});
    vec_push(arena, &request.overrides, (struct override){KEY_WORKDIR, "/", "probe"});
    vec_push(arena, &request.overrides, (struct override){key, value, "probe"});
    for (enum key_id item = 0; item < ITEM_COUNT; item++)
        if (item != key)
            vec_push(arena, &request.overrides,
                     (struct override){KEY_WAIVE, key_get(item)->name, "probe"});

    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct run_options options = {.streams = {nothing, nothing, nothing}, .report_fd = -1};
    struct runner runner = {*machine, arena, -1, NULL};
    struct outcome outcome = {0};
    struct policy_layers layers;
    struct policy policy;
    if (nothing < 0)
        return fail_errno(error, "cannot open /dev/null");
    if (!layers_load(arena, &request, &layers, error))
        return false;
    policy_merge(arena, &layers, 0, 0, &policy);
    vec_push(arena, &options.argv, "/dev/null/nothing");
    run(arena, &runner, &policy, &options, &outcome);
    *machine = runner.machine;
    if (outcome.verdict == VERDICT_NOT_FOUND)
        return true;
    return outcome.error.count > 0 ? fail_with(error, NULL, &outcome.error)
                                   : fail(error, "an empty sandbox was killed");
}

bool probe_machine(struct arena *arena, const struct backend *backend, struct machine *machine)
{
    struct error error = {0};
    bool works =
        launch_empty(arena, KEY_BACKEND, backend ? backend->name : "auto", machine, &error);
    if (!works && backend && !backend_broken(backend, machine))
        machine->broken[backend->id] = text_slice(arena, error.text, strcspn(error.text, "\n"));
    return works;
}

bool probe_cgroup(struct arena *arena, struct machine *machine, struct error *error)
{
    return launch_empty(arena, KEY_ACCOUNTING, "cgroup", machine, error);
}
