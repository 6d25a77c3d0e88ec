/* Runs a program for sbx; see run.h. */
#include "run/run.h"

#include "base/io.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static void set(struct arena *arena, struct policy_request *request, enum key_id key,
                const char *value)
{
    vec_push(arena, &request->overrides, (struct override){key, value, "sbx's own sandbox"});
}

/* The back end is one that the user's policy accepted, so what it cannot do is waived. */
static struct policy_request describe(struct arena *arena, const struct sandboxed_script *call)
{
    struct policy_request request = {.ignore_variables = true};
    set(arena, &request, KEY_DISCOVER, "no");
    set(arena, &request, KEY_BACKEND, call->backend ? call->backend->name : "auto");
    set(arena, &request, KEY_HOME, "readonly");
    set(arena, &request, KEY_WRITE, NULL);
    set(arena, &request, KEY_NETWORK, "none");
    set(arena, &request, KEY_WORKDIR, call->shown.items[0]);
    if (call->timeout)
        set(arena, &request, KEY_TIMEOUT, call->timeout);
    vec_each (path, &call->shown)
        set(arena, &request, KEY_READ, *path);
    for (enum key_id item = 0; item < ITEM_COUNT; item++)
        set(arena, &request, KEY_WAIVE, key_get(item)->name);
    return request;
}

bool sandboxed_script_run(struct arena *arena, const struct sandboxed_script *call,
                          struct buffer *output, struct error *error)
{
    AUTO_FCLOSE FILE *input = call->input.length > 0 ? tmpfile() : fopen("/dev/null", "re");
    if (!input || fcntl(fileno(input), F_SETFD, FD_CLOEXEC) < 0 ||
        !io_write_all(fileno(input), call->input.data, call->input.length) ||
        lseek(fileno(input), 0, SEEK_SET) < 0)
        return fail_errno(error, "cannot hold a program's input");
    struct policy_request request = describe(arena, call);
    struct run_options options = {
        .streams = {fileno(input), -1, -1}, .capture = {true, true}, .report_fd = -1};
    struct runner runner = {machine_here(), arena, -1, NULL};
    struct outcome outcome = {0};
    struct policy_layers layers;
    struct policy policy;
    if (!layers_load(arena, &request, &layers, error))
        return false;
    policy_merge(arena, &layers, 0, 0, &policy);
    vec_push(arena, &options.argv, "/bin/sh");
    vec_push(arena, &options.argv, "-c");
    vec_push(arena, &options.argv, call->script);
    run(arena, &runner, &policy, &options, &outcome);
    *output = outcome.output[STREAM_OUT].bytes;
    if (outcome.output[STREAM_OUT].truncated)
        return fail(error, "its output is too long");
    if (outcome.error.count > 0)
        return fail_with(error, NULL, &outcome.error);
    const struct buffer *errors = &outcome.output[STREAM_ERR].bytes;
    return outcome.verdict == VERDICT_OK ||
           fail(error, "%.200s",
                errors->length > 0 ? text_slice(arena, errors->data, strcspn(errors->data, "\n"))
                                   : outcome.message);
}
