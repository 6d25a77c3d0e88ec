/* Sizes the heaps of Java and Node from the memory limit; by default both use the host's memory
 * size and collect garbage too late. The options go on the command line, because the environment
 * variables either print a notice or reject some of them. Runs in the supervisor. */
#include "plan/plan.h"

#include <inttypes.h>

#define SHIMS "/dev/.bin"

enum {
    MIB = 1 << 20
};

static const char *java_options(struct arena *arena, int64_t memory, int64_t stack)
{
    const char *deep = stack ? text_format(arena, " -Xss%" PRId64 "k",
                                           smaller(larger(stack, MIB), 1024 * (int64_t)MIB) / 1024)
                             : "";
    return text_format(arena,
                       "-XX:MaxRAM=%" PRId64 " -XX:MaxRAMPercentage=70 -XX:MinRAMPercentage=60 "
                       "-XX:+UseSerialGC -XX:-UsePerfData%s",
                       memory, deep);
}

static const char *node_options(struct arena *arena, int64_t memory, int64_t stack)
{
    /* V8 needs spare stack beyond --stack-size to throw its overflow exception. */
    const char *deep = stack ? text_format(arena, " --stack-size=%" PRId64,
                                           smaller(stack, 1024 * (int64_t)MIB) / 1024 / 8 * 7)
                             : "";
    int64_t young = larger(smaller(memory / MIB / 32, 16), 1);
    int64_t old = larger((memory / MIB - 3 * young - 16) * 3 / 4, 8);
    return text_format(arena,
                       "--max-old-space-size=%" PRId64 " --max-semi-space-size=%" PRId64 "%s", old,
                       young, deep);
}

/* Inserts the options into argv if the command is `program`, or else adds a wrapper to PATH. */
static void pass_options(struct plan *plan, const char *program, const char *options)
{
    struct arena *arena = plan->arena;
    const strings *given = &plan->spec.argv;
    if (given->count > 0 && text_equal(path_name(given->items[0]), program)) {
        strings argv = {0};
        strings added = text_split(arena, options, " ");
        vec_push(arena, &argv, given->items[0]);
        vec_each (option, &added)
            vec_push(arena, &argv, *option);
        for (size_t i = 1; i < given->count; i++)
            vec_push(arena, &argv, given->items[i]);
        plan->spec.argv = argv;
        return;
    }
    const char *search = plan_variable(plan, "PATH");
    if (!plan->backend->mounts || !search || policy_get(plan->policy, KEY_ALLOW_COMMAND))
        return;
    const char *script =
        text_format(arena,
                    "#!/bin/sh\nexec \"$(PATH=${PATH##*" SHIMS ":}; command -v %s || "
                    "echo /usr/bin/%s)\" %s \"$@\"\n",
                    program, program, options);
    view_place_text(&plan->view, path_join(arena, SHIMS, program), 0755, script);
    if (!text_starts(search, SHIMS ":"))
        plan_set_variable(plan, text_format(arena, "PATH=" SHIMS ":%s", search))->inherited = true;
}

void plan_heap(struct plan *plan)
{
    /* Without mounts /tmp is denied, and Java ignores TMPDIR. */
    if (plan->backend->isolates && !plan->backend->mounts &&
        policy_lists(plan->policy, KEY_HEAP, "java"))
        pass_options(plan, "java",
                     text_format(plan->arena, "-Djava.io.tmpdir=%s", plan->spec.private_tmp));
    int64_t memory = plan->spec.options.limits.memory_bytes;
    if (memory == UNLIMITED)
        return;
    const struct setting *limit = policy_get(plan->policy, KEY_STACK);
    int64_t stack = limit ? smaller(limit->number, memory) : 0;
    if (policy_lists(plan->policy, KEY_HEAP, "java")) {
        const char *options = java_options(plan->arena, memory, stack);
        strings each = text_split(plan->arena, options, " ");
        pass_options(plan, "java", options);
        pass_options(plan, "javac",
                     text_format(plan->arena, "-J%s", text_join(plan->arena, &each, " -J")));
    }
    if (policy_lists(plan->policy, KEY_HEAP, "node"))
        pass_options(plan, "node", node_options(plan->arena, memory, stack));
}
