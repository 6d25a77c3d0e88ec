/* See shared_directories.h. It trusts the spec and the supervisor. */
#include "sandbox/shared_directories.h"

#include "base/io.h"
#include "base/path_directories.h"

#include <fcntl.h>

/* The directory is opened before the command can put anything else at its path. */
static bool send_artifacts_dir(struct init_loop *loop, const struct spec *spec, struct error *error)
{
    AUTO_UMASK mode_t mask = path_own_umask();
    if (!spec->options.artifacts)
        return true;
    const char *path = spec_artifacts_dir(&loop->arena, spec);
    if (*spec->private_tmp && mkdir(path, S_IRWXU) < 0)
        return fail_errno(error, "cannot make %s", path);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return (fd >= 0 && message_send(loop->fds.channel, MESSAGE_ARTIFACTS, 0, NULL, fd)) ||
           fail_errno(error, "cannot hand %s to the supervisor", path);
}

static bool share_workdir(int channel, const struct spec *spec, nanos *kill_at, struct error *error)
{
    struct message answer = {0};
    if (!spec->options.shares_workdir)
        return true;
    AUTO_CLOSE int fd = open(spec->workdir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || !message_send(channel, MESSAGE_WORKDIR, 0, NULL, fd))
        return fail_errno(error, "cannot hand %s to the supervisor", spec->workdir);
    while (message_receive(channel, &answer, NULL) && answer.kind != MESSAGE_WORKDIR)
        if (answer.kind == MESSAGE_END)
            *kill_at = clock_now();
    return (answer.kind == MESSAGE_WORKDIR && answer.value == 1) ||
           fail(error, "the command was not started");
}

bool init_share_directories(struct init_loop *loop, const struct spec *spec, nanos *kill_at,
                            struct error *error)
{
    return send_artifacts_dir(loop, spec, error) &&
           share_workdir(loop->fds.channel, spec, kill_at, error);
}
