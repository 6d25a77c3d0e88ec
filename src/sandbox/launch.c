/* Starts init without creating namespaces; see launch.h. It trusts the spec. */
#include "sandbox/launch.h"

#include "base/io.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool launch_by_fork(const struct spec *spec, struct launch *launch, struct error *error)
{
    launch->pid = fork();
    if (launch->pid == 0) {
        io_close(&launch->supervisor_end);
        init_run(spec, launch->fds, NULL);
    }
    return launch->pid > 0 || fail_errno(error, "cannot start init");
}

_Noreturn void launch_resume(const char *argument)
{
    int fds[3];
    for (size_t i = 0; i < COUNT(fds); i++) {
        fds[i] = (int)strtol(argument, NULL, 10);
        argument += strcspn(argument, ",");
        argument += *argument == ',';
    }
    struct arena arena = {0};
    struct spec spec;
    if (spec_receive(&arena, fds[0], &spec, NULL, 0) && spec.argv.count > 0)
        init_run(&spec, (struct init_fds){fds[0], fds[1], fds[2], .scratch = -1}, NULL);
    _exit(EXIT_SBX_FAILED);
}
