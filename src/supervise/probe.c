/* Launches an empty sandbox; see probe.h. It goes the same way as any run, up to an exec that finds
 * nothing. */
#include "supervise/probe.h"

#include "supervise/run.h"
#include "util/io.h"

#include <fcntl.h>
#include <string.h>

bool probe_machine(struct arena *arena, enum backend_id backend, struct machine *machine)
{
    struct policy_request request = {.ignore_variables = true};
    vec_push(arena, &request.overrides, (struct override){KEY_DISCOVER, "no", "probe"});
    vec_push(arena, &request.overrides, (struct override){KEY_WORKDIR, "/", "probe"});
    vec_push(arena, &request.overrides,
             (struct override){KEY_BACKEND, key_word(arena, KEY_BACKEND, backend), "probe"});
    for (enum key_id item = 0; item < ITEM_COUNT; item++)
        vec_push(arena, &request.overrides,
                 (struct override){KEY_WAIVE, key_get(item)->name, "probe"});

    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct run_options options = {.streams = {nothing, nothing, nothing}, .report_fd = -1};
    struct runner runner = {*machine, arena, -1};
    struct outcome outcome = {0};
    struct layers layers;
    struct policy policy;
    if (nothing < 0 || !layers_load(arena, &request, &layers, &outcome.error))
        return false;
    policy_merge(arena, &layers, 0, 0, &policy);
    vec_push(arena, &options.argv, "/dev/null/nothing");
    run(arena, &runner, &policy, &options, &outcome);
    *machine = runner.machine;
    bool works = outcome.verdict == VERDICT_NOT_FOUND;
    if (!works && backend != BACKEND_AUTO && !machine->broken[backend])
        machine->broken[backend] =
            text_slice(arena, outcome.error.text, strcspn(outcome.error.text, "\n"));
    return works;
}
