/* On macOS, sandbox-exec confines the command; see confine.h. These functions only refuse a spec
 * that depends on a Linux facility. They run in init and in the command's process. */
#include "sandbox/confine.h"

#include <errno.h>

static bool unsupported(void)
{
    errno = ENOTSUP;
    return false;
}

bool confine_build_ruleset(const struct spec *spec, const struct fd_map *fd_map, int *ruleset,
                           struct error *error)
{
    (void)fd_map;
    *ruleset = -1;
    return !spec->options.handled_rights || fail(error, "macOS has no Landlock");
}

bool confine_init(const struct spec_options *options, bool starts_more, struct error *error)
{
    return (!options->own_namespaces && !starts_more) || fail(error, "macOS has no namespaces");
}

bool confine_drop_privileges(const struct spec_options *options)
{
    return !options->change_ids || unsupported();
}

bool confine_resources(const struct spec_options *options)
{
    return !options->limits.pinned || unsupported();
}

bool confine_allow_writing(const struct spec_options *options, int ruleset, int directory)
{
    (void)options, (void)directory;
    return ruleset < 0 || unsupported();
}

bool confine_apply_ruleset(int ruleset)
{
    return ruleset < 0 || unsupported();
}

bool confine_load_filters(const struct spec *spec, int channel)
{
    (void)channel;
    return !spec->options.observe || unsupported();
}
