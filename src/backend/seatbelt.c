/* The seatbelt back end, for macOS. Init is a plain fork and stays outside the sandbox, where the
 * command cannot signal it; sandbox-exec confines the command. */
#include "backend/backend_list.h"

enum {
    MACOS_OPEN_MAX = 10240
};

static void complete(struct plan *plan)
{
    /* The hard limit is usually RLIM_INFINITY, which setrlimit(2) refuses as the soft one. */
    struct spec_options *options = &plan->spec.options;
    for (size_t i = 0; i < options->rlimit_count; i++)
        if (options->rlimits[i].resource == RLIMIT_NOFILE && options->rlimits[i].value == UNLIMITED)
            options->rlimits[i].value = MACOS_OPEN_MAX;
    /* Apple's shims ignore TMPDIR for their cache, and the user's own must not be writable: it
     * tells the shims outside the sandbox which programs to run. */
    plan_set_variable(plan,
                      text_format(plan->arena, "xcrun_db=%s/xcrun_db", plan->spec.private_tmp));
    backend_complete_without_namespaces(plan);
    for (enum key_id key = KEY_SECCOMP; key <= KEY_DENY_SYSCALL; key++)
        vec_each (setting, &plan->policy->values[key])
            if ((*setting)->origin.layer > 0 &&
                (key != KEY_SECCOMP || (*setting)->number != SECCOMP_NONE))
                plan_add_gap(plan, key, *setting, "macOS has no seccomp");
}

const struct backend backend_seatbelt = {
    .name = "seatbelt",
    .id = BACKEND_SEATBELT,
    .isolates = true,
    .mechanisms =
        (const struct mechanism[]){
            {NULL, ITEMS(KEY_ADDRESS_SPACE), "macOS does not keep this limit; use memory"},
            {NULL, ITEMS(KEY_CPUSET), "macOS cannot pin a process"},
            MECHANISMS_OF_SBX,
            {"seatbelt",
             ITEMS(PATH_ITEMS, SECCOMP_ITEMS, KEY_ALLOW_COMMAND, KEY_NETWORK, KEY_ALLOW_PORT,
                   GUARANTEE_METADATA),
             NULL},
            {"proxy", ITEMS(KEY_ALLOW_HOST, KEY_DENY_HOST), NULL},
            {NULL, ITEMS(KEY_SECRET), "the command can read the environment of other processes"},
            {NULL, ITEMS(KEY_ALLOW_REQUEST), "the gateway terminates TLS only on Linux"},
            GAPS_WITHOUT_NAMESPACES,
            {0}},
    .complete = complete,
    .launch = ON_MACOS(seatbelt_launch),
    .stop = backend_stop_init,
    .shell_command = seatbelt_shell_command,
    .fix = "run sbx outside any other sandbox, since Seatbelt profiles do not nest",
};
