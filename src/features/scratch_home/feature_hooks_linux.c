/* Has the scratch home's files saved at the end of a run, by a watcher process if the supervisor
 * is killed. Runs in the supervisor and in that process. */
#include "features/features.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "features/scratch_home/save_discarded.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WAIT_PIDFD = 3 /* P_PIDFD, which older C libraries lack */
};

static int open_process(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

static bool await_exit(int process)
{
    struct pollfd exited = {.fd = process, .events = POLLIN};
    while (!exited.revents)
        if (!system_poll(&exited, 1, NEVER))
            return false;
    return true;
}

/* The watcher process. Init kills the sandbox when the supervisor's end of the channel closes, so
 * this process must not keep that open. */
static _Noreturn void run_watcher(const struct plan *plan, int scratch, int supervisor, int init)
{
    const int kept[] = {scratch, supervisor, init};
    struct outcome outcome = {0};
    if (!system_close_range(STDIN_FILENO, STDOUT_FILENO) || setpgid(0, 0) < 0 ||
        !io_close_others(kept, COUNT(kept)) || !await_exit(supervisor) || !await_exit(init))
        _exit(EXIT_SBX_FAILED);
    discarded_save_and_report(plan, scratch, &outcome);
    if (plan->backend->destroy)
        plan->backend->destroy(plan);
    vec_each (warning, &outcome.warnings)
        say("warning: %s", *warning);
    _exit(0);
}

/* Returns a pidfd, or -1. In a process group of its own, the child escapes a signal to the
 * supervisor's group, such as timeout(1) sends. A session's supervisor is in the background
 * already, and gets a sibling instead (CLONE_PARENT), so that the sandbox stays its only child. */
static int start_watcher(const struct plan *plan, int scratch, int supervisor, int init)
{
    bool in_session = plan->request->overlay_state != NULL;
    int watcher = -1;
    pid_t pid = (pid_t)syscall(SYS_clone, CLONE_PIDFD | SIGCHLD | (in_session ? CLONE_PARENT : 0),
                               NULL, &watcher, NULL, NULL);
    if (pid == 0)
        run_watcher(plan, scratch, supervisor, init);
    if (pid > 0 && !in_session)
        (void)setpgid(pid, pid); /* fails only if the child has gone */
    return watcher;
}

/* The state is the watcher's pidfd, or 0. */
static void on_message(void *state, struct supervisor *s, const struct message *message, int *fd)
{
    const struct plan *plan = s->plan;
    int *watcher = state;
    (void)fd;
    if (message->kind != MESSAGE_STARTED || !plan ||
        (!plan->home_layers &&
         (s->scratch < 0 || !plan->view.scratch_home || !discarded_is_saved(plan))))
        return;
    AUTO_CLOSE int supervisor = open_process(getpid());
    AUTO_CLOSE int sandbox = open_process(s->launch.pid);
    *watcher =
        supervisor >= 0 && sandbox >= 0 ? start_watcher(plan, s->scratch, supervisor, sandbox) : -1;
    if (*watcher < 0)
        vec_push(s->arena, &s->outcome->notices,
                 text_format(s->arena,
                             "changes to the home directory would have been lost had sbx been "
                             "killed: cannot start a process to save them: %s",
                             strerror(errno)));
}

static void finish(void *state, struct supervisor *s)
{
    const struct plan *plan = s->plan;
    int *watcher = state;
    siginfo_t end;
    if (s->started && plan && (plan->home_layers || (s->scratch >= 0 && plan->view.scratch_home)))
        discarded_save_and_report(plan, s->scratch, s->outcome);
    if (*watcher <= 0)
        return;
    if (syscall(SYS_pidfd_send_signal, *watcher, SIGKILL, NULL, 0) == 0)
        waitid((idtype_t)WAIT_PIDFD, (id_t)*watcher, &end, WEXITED);
    io_close(watcher);
}

const struct feature feature_scratch_home = {sizeof(int), .message = on_message, .finish = finish};
