/* The cgroup of one command of a session; see command_cgroup.h. */
#include "cmd/session/command_cgroup.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "run/cgroup.h"

#include <unistd.h>

bool command_cgroup_open(const fields *description, const struct supervisor *s,
                         struct command_cgroup *cgroup)
{
    struct error *error = &s->outcome->error;
    const char *parent = fields_get(description, "cgroup", NULL);
    if (!parent)
        return true;
    cgroup->path = text_format(s->arena, "%s/sbx-%s", parent, system_unique_name(s->arena));
    const struct plan plan = {
        .arena = s->arena,
        .spec.options = s->spec->options,
        .cgroup = {.parent = parent, .controllers = s->spec->options.controllers},
        .cgroup_path = cgroup->path};
    return (cgroup->directory = cgroup_create(&plan, error)) >= 0 &&
           ((cgroup->procs = openat(cgroup->directory, "cgroup.procs", O_WRONLY | O_CLOEXEC)) >=
                0 ||
            fail_errno(error, "cannot open %s/cgroup.procs", cgroup->path));
}

void command_cgroup_close(struct command_cgroup *cgroup)
{
    /* If background processes keep the cgroup in use, lift its memory limit, so that only the
     * session's applies to them. If that write fails, the tighter limit stays. */
    if (cgroup->directory >= 0 && rmdir(cgroup->path) < 0)
        io_write_small(cgroup->directory, "memory.max", "max");
    io_close(&cgroup->procs);
    io_close(&cgroup->directory);
}
