/* Init; see init.h. It trusts the task and the supervisor, and nothing of the command. */
#include "sandbox/init.h"

#include "base/io.h"
#include "base/path.h"
#include "base/system.h"
#include "sandbox/command.h"
#include "sandbox/confine.h"
#include "sandbox/fd_map.h"
#include "sandbox/socket_broker.h"
#include "sandbox/watchdog.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

/* So many changes of state are handled before the limits get another look. */
enum {
    EVENTS_PER_TURN = 64
};

struct init {
    struct arena arena;
    struct spec *spec;
    struct init_fds fds;
    struct fd_map fd_map;
    struct command command;
    struct process_tree tree;
    struct watchdog watchdog;
    int signals;
    bool made_tmp;

    nanos kill_at;  /* the end of the grace; NEVER until the tree is told to end */
    nanos ended_at; /* 0 while the command lives */
    struct exit_info exit_info;
};

_Noreturn void init_fail(int channel, enum fallback_reason fallback_reason,
                         const struct error *error)
{
    message_send(channel, MESSAGE_FAILED, fallback_reason, error->text, -1);
    _exit(EXIT_SBX_FAILED);
}

static bool close_inherited(struct init *init, struct error *error)
{
    VEC(int) keep = {0};
    const int own[] = {init->fds.channel, init->fds.cgroup, init->fds.socket_broker,
                       init->fds.scratch};
    for (size_t i = 0; i < COUNT(own); i++) {
        vec_push(&init->arena, &keep, own[i]);
        if (own[i] >= 0 && fcntl(own[i], F_SETFD, FD_CLOEXEC) < 0)
            return fail_errno(error, "cannot keep init's descriptors from the command");
    }
    vec_each (passed, &init->spec->fds)
        vec_push(&init->arena, &keep, passed->fd);
    return io_close_others(keep.items, keep.count) || fail_errno(error, "cannot close descriptors");
}

/* With all signals blocked, only SIGKILL and SIGSTOP can disturb an init that is not process 1. A
 * session of its own keeps kill(0, ...) and the caller's terminal out of the command's reach. */
int init_detach(struct error *error)
{
    sigset_t all;
    sigset_t child;
    sigfillset(&all);
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    int signals = -1;
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || sigprocmask(SIG_SETMASK, &all, NULL) < 0 ||
        (signals = system_watch_signals(&child)) < 0) {
        error_add(error, true, "cannot watch signals");
    } else if (setsid() < 0 && getsid(0) != getpid()) {
        error_add(error, true, "cannot start a session");
        io_close(&signals);
    }
    return signals;
}

static bool make_private_tmp(struct init *init, struct error *error)
{
    AUTO_UMASK mode_t mask = path_own_umask();
    const char *path = init->spec->private_tmp;
    init->made_tmp = *path && mkdir(path, S_IRWXU) == 0;
    return !*path || init->made_tmp || fail_errno(error, "cannot make %s", path);
}

/* Opened before the command can put anything else at that path. */
static bool share_artifacts(struct init *init, struct error *error)
{
    AUTO_UMASK mode_t mask = path_own_umask();
    if (!init->spec->options.artifacts)
        return true;
    const char *path = spec_artifacts_dir(&init->arena, init->spec);
    if (init->made_tmp && mkdir(path, S_IRWXU) < 0)
        return fail_errno(error, "cannot make %s", path);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return (fd >= 0 && message_send(init->fds.channel, MESSAGE_ARTIFACTS, 0, NULL, fd)) ||
           fail_errno(error, "cannot hand %s to the supervisor", path);
}

static bool open_network(const struct init *init, struct error *error)
{
    return init->fds.socket_broker < 0 || socket_broker_serve_setup(init->fds.socket_broker) ||
           fail(error, "the network gateway did not start");
}

static bool has_supervisor(const struct init *init)
{
    struct pollfd channel = {.fd = init->fds.channel};
    return system_poll(&channel, 1, 0) && !(channel.revents & POLLHUP);
}

/* Set-up takes a while, and a supervisor that died meanwhile wants nothing started. */
static bool still_wanted(const struct init *init, struct error *error)
{
    return has_supervisor(init) || fail(error, "the supervisor has gone");
}

static bool start(struct init *init, struct error *error)
{
    struct spec *spec = init->spec;
    return close_inherited(init, error) && (init->signals = init_detach(error)) >= 0 &&
           fd_map_open(&init->arena, spec, &init->fd_map, error) &&
           process_tree_open(&init->arena, spec, &init->tree, error) &&
           watchdog_open(&init->arena, spec, &init->tree, init->fds, &init->watchdog, error) &&
           make_private_tmp(init, error) && share_artifacts(init, error) &&
           open_network(init, error) && still_wanted(init, error) &&
           command_start(spec, &init->fd_map, init->fds, &init->tree, &init->command, error) &&
           confine_init(&spec->options, false, error) &&
           (message_send(init->fds.channel, MESSAGE_STARTED, 0, NULL, init->fd_map.master) ||
            fail_errno(error, "cannot reach the supervisor"));
}

static void terminate(struct init *init, int signo)
{
    nanos grace = signo == SIGKILL ? 0 : init->spec->options.limits.grace;
    if (grace > 0 && init->kill_at == NEVER) {
        process_tree_signal(&init->tree, signo);
        process_tree_signal(&init->tree, SIGCONT);
    }
    init->kill_at = smaller(init->kill_at, grace == UNLIMITED ? NEVER - 1 : clock_now() + grace);
}

/* Returns false once the supervisor has gone. */
static bool obey(struct init *init)
{
    struct message order;
    if (!message_receive(init->fds.channel, &order, NULL))
        return false;
    pid_t command = init->command.pid;
    if (order.kind == MESSAGE_END) {
        terminate(init, (int)order.value);
    } else if (init->ended_at) {
        return true; /* the command's id may be another's by now */
    } else if (order.kind == MESSAGE_SIGNAL) {
        kill(command, (int)order.value);
    } else if (order.kind == MESSAGE_SIGNAL_GROUP) {
        kill(-command, (int)order.value);
    } else if (order.kind == MESSAGE_RESUME) {
        fd_map_set_foreground(&init->fd_map, order.value ? command : getpid());
        kill(-command, SIGCONT);
    }
    return true;
}

static bool is_throttling(const struct init *init, int signo)
{
    const struct command_slot *slot = init->spec->slot;
    return init->watchdog.throttled || (slot && slot->throttled && signo == SIGSTOP);
}

static void note_event(struct init *init, const struct process_event *event)
{
    bool own = event->pid == init->command.pid && !init->ended_at;
    if (event->signal == SIGXFSZ && init->spec->options.limits.file_bytes != UNLIMITED &&
        !init->spec->options.compat.survives_file_size)
        init->exit_info.hit[LIMIT_FILE_SIZE] = true;
    if (event->kind == PROCESS_ENDED)
        watchdog_note_exit(&init->watchdog, &event->usage);
    if (event->kind == PROCESS_ENDED && own) {
        init->ended_at = clock_now();
        init->exit_info.status = event->status;
    } else if (event->kind == PROCESS_STOPPED && own && !is_throttling(init, event->signal)) {
        message_send(init->fds.channel, MESSAGE_STOPPED, event->signal, NULL, -1);
    }
}

/* Returns whether more events may be waiting. */
static bool reap(struct init *init)
{
    while (system_next_signal(init->signals))
        continue;
    struct process_event event;
    for (int i = 0; i < EVENTS_PER_TURN; i++) {
        if (!process_tree_next_event(&init->tree, false, &event))
            return false;
        note_event(init, &event);
    }
    return true;
}

static bool is_evicted(struct init *init)
{
    const struct command_slot *slot = init->spec->slot;
    bool evicted = false;
    for (enum limit_id limit = 0; slot && limit < LIMIT_COUNT; limit++)
        if (slot->hit[limit])
            evicted = init->exit_info.hit[limit] = true;
    return evicted;
}

/* Applies the limits. Returns when to look again. */
static nanos enforce(struct init *init)
{
    const bool *hit = init->exit_info.hit;
    nanos timeout = init->spec->options.limits.timeout;
    nanos deadline = timeout == UNLIMITED ? NEVER : command_started(&init->command) + timeout;
    if (clock_now() >= deadline) {
        if (init->kill_at == NEVER && !init->ended_at) {
            init->exit_info.hit[LIMIT_TIMEOUT] = true;
            terminate(init, SIGTERM);
        }
        deadline = NEVER;
    }
    if (!watchdog_check(&init->watchdog, init->command.exec_status->cpu, init->exit_info.hit) ||
        hit[LIMIT_FILE_SIZE] || is_evicted(init))
        terminate(init, SIGKILL);
    return smaller(smaller(deadline, init->watchdog.next_check), init->kill_at);
}

/* A shell does not wait for a process substitution, so after `exec > >(tee log)` the command exits
 * while tee still has output to write. Processes that are busy get a moment to finish. Not under
 * cpu_time, where that could change the verdict, nor in a session, which leaves them running. */
static bool is_finishing(const struct init *init)
{
    const struct spec_options *options = &init->spec->options;
    return !init->spec->slot && options->limits.cpu_time == UNLIMITED &&
           clock_now() - init->ended_at < smaller(options->limits.grace, SECOND) &&
           tree_is_busy(&init->tree);
}

/* Returns when the command has ended and nothing that it left is finishing; or, once the tree was
 * told to end, when all of it has or the grace is over. */
static void watch(struct init *init)
{
    for (bool busy = false;;) {
        nanos next = enforce(init);
        if (clock_now() >= init->kill_at)
            return;
        if (init->ended_at)
            next = smaller(next, clock_now() + 5 * MILLISECOND);
        struct pollfd fds[] = {{.fd = init->signals, .events = POLLIN},
                               {.fd = init->fds.channel, .events = POLLIN},
                               {.fd = init->fds.socket_broker, .events = POLLIN}};
        if (!system_poll(fds, COUNT(fds), busy ? 0 : clock_until(next)) ||
            (fds[1].revents && !obey(init)))
            return;
        if (fds[2].revents && !socket_broker_serve(init->fds.socket_broker))
            io_close(&init->fds.socket_broker);
        if (busy || fds[0].revents)
            busy = reap(init);
        if (init->ended_at && (init->tree.empty || (init->kill_at == NEVER && !is_finishing(init))))
            return;
    }
}

/* In a session, a command that ends by itself and within its limits may leave processes running. */
static bool may_leave_tree(struct init *init)
{
    bool may = init->spec->slot && init->ended_at && init->kill_at == NEVER && !is_evicted(init);
    for (enum limit_id limit = 0; may && limit <= LIMIT_FILE_SIZE; limit++)
        may = !init->exit_info.hit[limit];
    return may;
}

/* If init merely exited, the kernel would kill the tree, but its CPU time would be lost. */
static void clear(struct init *init)
{
    nanos killed_at = clock_now();
    bool ended = init->ended_at != 0;
    watchdog_last_sample(&init->watchdog, init->exit_info.hit);
    if (may_leave_tree(init)) {
        /* Init's exit hangs up on the terminal's foreground. */
        fd_map_set_foreground(&init->fd_map, getpid());
        return;
    }
    for (struct process_event event; !init->tree.empty;) {
        watchdog_kill_cgroup(&init->watchdog);
        process_tree_signal(&init->tree, SIGKILL);
        for (bool wait = true; process_tree_next_event(&init->tree, wait, &event); wait = false)
            note_event(init, &event);
    }
    if (!ended)
        init->ended_at = killed_at;
}

/* A supervisor that has artifacts to read removes it afterwards. It checks that it is gone. */
static void remove_private_tmp(const struct init *init, bool ran)
{
    if (init->made_tmp && !(ran && init->spec->options.artifacts && has_supervisor(init)))
        path_remove_tree(AT_FDCWD, init->spec->private_tmp);
}

static bool report(struct init *init)
{
    const struct exec_status *exec_status = init->command.exec_status;
    struct message last = {.kind = MESSAGE_ENDED, .exit_info = init->exit_info};
    nanos began = command_started(&init->command);
    last.exit_info.exec_errno = exec_status->exec_errno;
    last.exit_info.exists = exec_status->exists;
    last.exit_info.traced = init->tree.traced;
    last.exit_info.killed_by_owner = init->spec->slot && init->spec->slot->killed_by_owner;
    last.exit_info.wall = larger(init->ended_at - began, 0);
    last.exit_info.started_at = clock_read(CLOCK_REALTIME) - (clock_now() - began);
    last.exit_info.hit[LIMIT_TIMEOUT] |=
        last.exit_info.wall > init->spec->options.limits.timeout && init->kill_at == NEVER;
    watchdog_total(&init->watchdog, exec_status->cpu, &last.exit_info);
    snprintf(last.text, sizeof last.text, "%s",
             init->watchdog.sample_error ? init->watchdog.sample_error : "");
    fd_map_finish(&init->fd_map);
    return io_send(init->fds.channel, &last, sizeof last, NULL, 0);
}

_Noreturn void init_run(struct spec *spec, struct init_fds fds)
{
    if (spec->keep)
        spec->keep(spec, &fds);
    struct init init = {.spec = spec, .fds = fds, .kill_at = NEVER};
    struct error error = {0};
    bool started = start(&init, &error);
    if (started) {
        fd_map_release(&init.fd_map);
        watch(&init);
    }
    if (init.command.pid > 0)
        clear(&init);
    if (spec->slot)
        spec->slot->settled = true;
    remove_private_tmp(&init, started && init.command.exec_status->exec_at);
    if (!started || !command_check_setup(spec, &init.command, init.exit_info.status, &error))
        init_fail(fds.channel, init.command.fallback_reason, &error);
    _exit(report(&init) ? 0 : EXIT_SBX_FAILED);
}
