/* The bwrap back end: bubblewrap builds the namespaces and mounts, and then executes sbx again as
 * process 1, so that filters, limits and verdicts are the same as on the native back end. */
#include "backend/bwrap.h"
#include "backend/helper.h"

#include "util/io.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static int memory_file(const struct bwrap_input *input)
{
    AUTO_CLOSE int fd = memfd_create("sbx", MFD_CLOEXEC);
    return fd >= 0 && io_write_all(fd, input->bytes, input->length) && lseek(fd, 0, SEEK_SET) == 0
               ? io_take(&fd)
               : -1;
}

bool bwrap_launch(struct plan *plan, struct launch *launch, struct error *error)
{
    struct arena *arena = plan->arena;
    struct bwrap_line line = bwrap_describe(plan);
    VEC(int) fds = {0};
    vec_each (input, &line.inputs) {
        vec_push(arena, &fds, memory_file(input));
        line.arguments.items[input->argument] = text_format(arena, "%d", fds.items[fds.count - 1]);
    }
    /* By descriptor, since the sandbox need not show sbx's own file. */
    vec_push(arena, &fds, open("/proc/self/exe", O_PATH | O_CLOEXEC));
    const char *tail[] = {"--as-pid-1",
                          "--chdir",
                          "/",
                          "--",
                          text_format(arena, "/proc/self/fd/%d", fds.items[fds.count - 1]),
                          BACKEND_INIT_VERB,
                          helper_init_argument(plan, launch)};
    for (size_t i = 0; i < COUNT(tail); i++)
        vec_push(arena, &line.arguments, tail[i]);

    bool ready = true;
    vec_each (fd, &fds)
        ready &= *fd >= 0;
    bool started = ready ? helper_launch(plan, &line.arguments, fds.items, fds.count, launch, error)
                         : fail_errno(error, "cannot prepare bubblewrap's files");
    vec_each (fd, &fds)
        io_close(fd);
    return started;
}
