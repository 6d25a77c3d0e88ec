/* Calls the methods of org.freedesktop.systemd1(5); see systemd.h. It trusts busctl(1), which it
 * takes only from a system directory. */
#include "plan/systemd.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SYSTEM_PATH "/usr/bin:/bin:/run/current-system/sw/bin"
#define SYSTEMD "org.freedesktop.systemd1"
#define SYSTEMD_PATH "/org/freedesktop/systemd1"

enum {
    WAIT_SECONDS = 25,
    MAX_OUTPUT_BYTES = 4096
};

/* Returns 0 or an errno value. Standard output and error go to `output`. */
static int spawn(const strings *argv, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure)
        return failure;
    if (!(failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)) &&
        !(failure = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO)))
        failure =
            posix_spawn(pid, argv->items[0], &actions, NULL, (char *const *)argv->items, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/* Returns what busctl printed, on either stream, or why it could not run. A reply cannot be
 * mistaken for an error, so the exit status, which an ignored SIGCHLD would lose, is not needed. */
static const char *call_busctl(struct arena *arena, const char *words)
{
    const char *busctl = path_find_program(arena, "busctl", SYSTEM_PATH);
    int ends[2];
    if (!busctl)
        return "busctl is not installed";
    if (!io_pipe(ends))
        return strerror(errno);
    strings argv =
        text_split(arena,
                   text_format(arena, "%s --timeout=%d --allow-interactive-authorization=no %s %s",
                               busctl, WAIT_SECONDS, geteuid() == 0 ? "--system" : "--user", words),
                   " ");
    vec_push(arena, &argv, NULL);
    pid_t pid = -1;
    struct buffer output = {0};
    int failure = spawn(&argv, ends[1], &pid);
    io_close(&ends[1]);
    if (!failure && !io_read_all(arena, ends[0], MAX_OUTPUT_BYTES, &output))
        failure = errno;
    io_close(&ends[0]);
    while (pid > 0 && waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return failure ? strerror(failure) : output.length ? output.data : "busctl printed nothing";
}

/* busctl starts in this process's cgroup, so "self" is the same unit for both. */
bool systemd_own_unit_is_delegated(struct arena *arena, bool scope)
{
    const char *words = text_format(
        arena, "get-property " SYSTEMD " " SYSTEMD_PATH "/unit/self " SYSTEMD ".%s Delegate",
        scope ? "Scope" : "Service");
    return text_equal(call_busctl(arena, words), "b true\n");
}

bool systemd_enter_scope(struct arena *arena, struct error *error)
{
    char name[32];
    if (io_read_small(AT_FDCWD, "/proc/1/comm", name, sizeof name) &&
        !text_equal(name, "systemd\n"))
        return fail(error,
                    "sbx is in another PID namespace, so its process id means nothing there");
    const char *unit = text_format(arena, "run-sbx-%s.scope", system_unique_name(arena));
    const char *reply =
        call_busctl(arena, text_format(arena,
                                       "call " SYSTEMD " " SYSTEMD_PATH " " SYSTEMD ".Manager "
                                       "StartTransientUnit ssa(sv)a(sa(sv)) %s fail 3 PIDs au 1 %d "
                                       "Delegate b true CollectMode s inactive-or-failed 0",
                                       unit, getpid()));
    if (!strstr(reply, SYSTEMD_PATH "/job/"))
        return fail(error, "%.*s", (int)strcspn(reply, "\n"), reply);
    /* The call only queues a job. */
    for (nanos end = clock_now() + WAIT_SECONDS * SECOND; clock_now() < end; usleep(500)) {
        char groups[PATH_MAX];
        if (io_read_small(AT_FDCWD, "/proc/self/cgroup", groups, sizeof groups) &&
            strstr(groups, unit))
            return true;
    }
    return fail(error, "sbx was not moved into %s within %d seconds", unit, WAIT_SECONDS);
}
