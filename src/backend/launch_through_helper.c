/* Starts init through a helper program; see helper_launch in backend_list.h. */
#include "backend/backend_list.h"

#include "base/io.h"

#include <fcntl.h>
#include <unistd.h>

static bool inherit(int fd)
{
    return fd < 0 || fcntl(fd, F_SETFD, 0) == 0;
}

/* The helper does not get the command's streams at 0, 1 and 2: sbx reports the helper's errors
 * itself, and a copy held by the helper would keep a pipe from reaching end-of-file. */
static _Noreturn void run_helper(const struct spec *spec, const strings *argv, const int *extra,
                                 size_t extra_count, const struct launch *launch, int errors)
{
    int dev_null = open("/dev/null", O_RDWR | O_CLOEXEC);
    bool ready = dev_null >= 0 && dup2(errors, STDERR_FILENO) >= 0 &&
                 dup2(dev_null, STDIN_FILENO) >= 0 && dup2(dev_null, STDOUT_FILENO) >= 0 &&
                 setsid() >= 0 && inherit(launch->fds.channel) && inherit(launch->fds.cgroup) &&
                 inherit(launch->fds.socket_broker);
    for (size_t i = 0; i < extra_count; i++)
        ready = ready && inherit(extra[i]);
    vec_each (mapping, &spec->fds)
        ready = ready && inherit(mapping->fd);
    char *const none[] = {NULL};
    if (ready)
        execve(argv->items[0], (char *const *)argv->items, none);
    perror(argv->items[0]);
    _exit(EXIT_SBX_FAILED);
}

bool helper_launch(struct arena *arena, const struct spec *given_spec, const strings *argv,
                   const int *extra, size_t extra_count, struct launch *launch, struct error *error)
{
    struct spec spec = *given_spec;
    int errors[2];
    bool ready = true;
    if (!io_pipe(errors))
        return fail_errno(error, "cannot start %s", argv->items[0]);
    launch->helper_errors = errors[0];
    spec.fds.items = NULL;
    spec.fds.count = spec.fds.capacity = 0;
    vec_each (given, &given_spec->fds) {
        struct fd_mapping mapping = *given;
        if (mapping.fd != FD_TERMINAL)
            ready &= (mapping.fd = fcntl(mapping.fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) >= 0;
        vec_push(arena, &spec.fds, mapping);
    }

    launch->pid = ready && io_set_nonblocking(errors[0]) ? fork() : -1;
    if (launch->pid == 0)
        run_helper(&spec, argv, extra, extra_count, launch, errors[1]);
    io_close(&errors[1]);
    vec_each (mapping, &spec.fds)
        io_close(&(int){mapping->fd}); /* init still needs the number, which spec_send passes */
    if (launch->pid < 0)
        return fail_errno(error, "cannot start %s", argv->items[0]);

    /* Ignore a failure: the helper has died, and the supervisor reports why at end-of-file. */
    io_close(&launch->fds.channel);
    spec_send(launch->supervisor_end, &spec, NULL, 0);
    return true;
}
