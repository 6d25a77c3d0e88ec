/* On macOS, sandbox-exec confines the command; see confine.h. What is left to do here, in init and
 * in the command's process, is to refuse a task that counts on something of Linux's. */
#include "sandbox/confine.h"

#include <sys/resource.h>

bool confine_prepare(const struct spec *spec, const struct fd_map *fd_map, int *ruleset,
                     struct error *error)
{
    (void)fd_map;
    *ruleset = -1;
    return !spec->options.handled_rights || fail(error, "macOS has no Landlock");
}

bool confine_init(const struct spec *spec, struct error *error)
{
    return !spec->options.own_namespaces || fail(error, "macOS has no namespaces");
}

bool confine_session_init(const struct spec *spec, struct error *error)
{
    return confine_init(spec, error);
}

bool confine_drop_privilege(const struct spec *spec, struct error *error)
{
    return !spec->options.change_ids || fail(error, "macOS cannot map ids");
}

bool confine_resources(const struct spec *spec, struct error *error)
{
    const struct spec_options *options = &spec->options;
    for (size_t i = 0; i < options->rlimit_count; i++)
        if (options->rlimits[i].resource == RLIMIT_AS && options->rlimits[i].value != UNLIMITED)
            return fail(error, "address_space: macOS does not keep this limit; use memory");
    return !options->limits.pinned || fail(error, "cpuset: macOS cannot pin a process; use cpus");
}

bool confine_allow_writing(const struct spec *spec, int ruleset, int directory, struct error *error)
{
    (void)spec, (void)directory;
    return confine_files(ruleset, error);
}

bool confine_files(int ruleset, struct error *error)
{
    return ruleset < 0 || fail(error, "macOS has no Landlock");
}

bool confine_system_calls(const struct spec *spec, int channel, struct error *error)
{
    (void)channel;
    return !spec->options.observe || fail(error, "macOS has no seccomp to watch the command with");
}

int confine_landlock_abi(void)
{
    return 0;
}
