/* Starts a child process and exchanges bytes with it; see child.h. */
#include "cmd/mcp/child.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/os_compat.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns an error number, as posix_spawn does. Each of `fds` is above its new number. */
static int spawn(pid_t *pid, const strings *command, const int *fds, int count)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    int cause = posix_spawn_file_actions_init(&actions);
    if (cause)
        return cause;
    for (int number = 0; number < count && !cause; number++)
        cause = posix_spawn_file_actions_adddup2(&actions, fds[number], number);
    if (!cause)
        cause = posix_spawnattr_init(&attributes);
    if (!cause) {
        cause = posix_spawnattr_setsigmask(&attributes, &none);
        if (!cause)
            cause = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
        if (!cause)
            cause = posix_spawn(pid, command->items[0], &actions, &attributes,
                                (char **)command->items, environ);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

pid_t child_start(struct arena *arena, const strings *argv, const int *fds, int count,
                  struct error *error)
{
    char path[PATH_MAX];
    strings command = {0};
    pid_t pid = -1;
    if (!system_own_path(path)) {
        error_add(error, true, "cannot find sbx's executable");
        return -1;
    }
    /* Linux adds this to /proc/self/exe once an upgrade has replaced the file. */
    static const char replaced[] = " (deleted)";
    if (text_ends(path, replaced))
        path[strlen(path) - strlen(replaced)] = '\0';
    strings_add(arena, &command, path);
    strings_add_all(arena, &command, argv->items);
    int cause = spawn(&pid, &command, fds, count);
    if (cause == 0)
        return pid;
    errno = cause;
    error_add(error, true, "cannot run sbx %s", argv->items[0]);
    return -1;
}

int child_wait(pid_t pid)
{
    int status = 0;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return EXIT_SBX_FAILED;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* A child that stops reading loses the rest of its input, as in a pipeline. */
static void feed(struct child *child, int *fd)
{
    ssize_t written = child->input_length ? write(*fd, child->input, child->input_length) : 0;
    if (written > 0) {
        child->input += written;
        child->input_length -= (size_t)written;
    }
    if (child->input_length == 0 || (written < 0 && errno != EAGAIN && errno != EINTR))
        io_close(fd);
}

static bool exchange(struct arena *arena, struct child *child, int cancel, struct error *error)
{
    int *own = child->pipes;
    struct output *outputs[CHILD_STREAMS] = {NULL, &child->out, &child->err, &child->report};
    while (own[STDOUT_FILENO] >= 0 || own[STDERR_FILENO] >= 0 || own[CHILD_REPORT_FD] >= 0) {
        struct pollfd fds[CHILD_STREAMS + 1] = {[CHILD_STREAMS] = {.fd = cancel, .events = POLLIN}};
        for (int number = 0; number < CHILD_STREAMS; number++)
            fds[number] = (struct pollfd){.fd = own[number], .events = number ? POLLIN : POLLOUT};
        if (!system_poll(fds, COUNT(fds), NEVER)) {
            error_add(error, true, "cannot wait for sbx %s", child->argv.items[0]);
            kill(child->pid, SIGKILL);
            return false;
        }
        if (fds[CHILD_STREAMS].revents) {
            kill(child->pid, SIGTERM);
            cancel = -1;
        }
        if (fds[STDIN_FILENO].revents)
            feed(child, &own[STDIN_FILENO]);
        for (int number = STDOUT_FILENO; number < CHILD_STREAMS; number++)
            if (fds[number].revents)
                output_read(arena, outputs[number], &own[number]);
    }
    return true;
}

static void close_all(int fds[CHILD_STREAMS])
{
    for (int number = 0; number < CHILD_STREAMS; number++)
        io_close(&fds[number]);
}

bool child_begin(struct arena *arena, struct child *child, struct error *error)
{
    int theirs[CHILD_STREAMS];
    int count = child->has_report ? CHILD_STREAMS : CHILD_REPORT_FD;
    bool going = true;
    buffer_add(arena, &child->out.kept, "", 0);
    buffer_add(arena, &child->err.kept, "", 0);
    buffer_add(arena, &child->report.kept, "", 0);
    for (int number = 0; number < CHILD_STREAMS; number++) {
        int ends[2] = {-1, -1};
        going =
            going && ((io_pipe(ends) && (number != STDIN_FILENO || io_set_nonblocking(ends[1]))) ||
                      fail_errno(error, "cannot make a pipe"));
        child->pipes[number] = ends[number == STDIN_FILENO];
        theirs[number] = ends[number != STDIN_FILENO];
    }
    child->pid = going ? child_start(arena, &child->argv, theirs, count, error) : -1;
    close_all(theirs);
    if (child->pid < 0)
        close_all(child->pipes);
    return child->pid > 0;
}

bool child_finish(struct arena *arena, struct child *child, int cancel, struct error *error)
{
    bool exchanged = exchange(arena, child, cancel, error);
    close_all(child->pipes);
    child->status = child_wait(child->pid);
    return exchanged;
}

bool child_run(struct arena *arena, struct child *child, int cancel, struct error *error)
{
    return child_begin(arena, child, error) && child_finish(arena, child, cancel, error);
}
