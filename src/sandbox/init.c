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
    struct task *task;
    struct init_fds fds;
    struct passing passing;
    struct command command;
    struct tree tree;
    struct meter meter;
    int signals;
    bool made_tmp;

    nanos kill_at;  /* the end of the grace; NEVER until the tree is told to end */
    nanos ended_at; /* 0 while the command lives */
    struct ending ending;
};

_Noreturn void init_fail(int channel, enum obstacle obstacle, const struct error *error)
{
    message_send(channel, MESSAGE_FAILED, obstacle, error->text, -1);
    _exit(EXIT_SBX_FAILED);
}

static bool close_inherited(struct init *init, struct error *error)
{
    VEC(int) keep = {0};
    bool late = init->task->options.late_files;
    const int own[] = {init->fds.channel,
                       init->fds.cgroup,
                       init->fds.well,
                       init->fds.scratch,
                       late ? init->task->late.ruleset : -1,
                       late ? init->task->late.ready : -1};
    for (size_t i = 0; i < COUNT(own); i++) {
        vec_push(&init->arena, &keep, own[i]);
        if (own[i] >= 0 && fcntl(own[i], F_SETFD, FD_CLOEXEC) < 0)
            return fail_errno(error, "cannot keep init's descriptors from the command");
    }
    vec_each (passed, &init->task->passed)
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
    const char *path = init->task->private_tmp;
    init->made_tmp = *path && mkdir(path, S_IRWXU) == 0;
    return !*path || init->made_tmp || fail_errno(error, "cannot make %s", path);
}

/* Opened before the command can put anything else at that path. */
static bool share_artifacts(struct init *init, struct error *error)
{
    AUTO_UMASK mode_t mask = path_own_umask();
    if (!init->task->options.artifacts)
        return true;
    const char *path = task_artifacts(&init->arena, init->task);
    if (init->made_tmp && mkdir(path, S_IRWXU) < 0)
        return fail_errno(error, "cannot make %s", path);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return (fd >= 0 && message_send(init->fds.channel, MESSAGE_ARTIFACTS, 0, NULL, fd)) ||
           fail_errno(error, "cannot hand %s to the supervisor", path);
}

static bool open_network(const struct init *init, struct error *error)
{
    return init->fds.well < 0 || well_serve_setup(init->fds.well) ||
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
    struct task *task = init->task;
    return close_inherited(init, error) && (init->signals = init_detach(error)) >= 0 &&
           passed_prepare(&init->arena, task, &init->passing, error) &&
           tree_open(&init->arena, task, &init->tree, error) &&
           meter_open(&init->arena, task, &init->tree, init->fds, &init->meter, error) &&
           make_private_tmp(init, error) && share_artifacts(init, error) &&
           open_network(init, error) && still_wanted(init, error) &&
           command_start(task, &init->passing, init->fds, &init->tree, &init->command, error) &&
           confine_init(task, error) &&
           (message_send(init->fds.channel, MESSAGE_STARTED, 0, NULL, init->passing.master) ||
            fail_errno(error, "cannot reach the supervisor"));
}

static void begin_ending(struct init *init, int signo)
{
    nanos grace = signo == SIGKILL ? 0 : init->task->options.limits.grace;
    if (grace > 0 && init->kill_at == NEVER) {
        tree_signal(&init->tree, signo);
        tree_signal(&init->tree, SIGCONT);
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
        begin_ending(init, (int)order.value);
    } else if (init->ended_at) {
        return true; /* the command's id may be another's by now */
    } else if (order.kind == MESSAGE_SIGNAL) {
        kill(command, (int)order.value);
    } else if (order.kind == MESSAGE_SIGNAL_GROUP) {
        kill(-command, (int)order.value);
    } else if (order.kind == MESSAGE_RESUME) {
        passed_set_foreground(&init->passing, order.value ? command : getpid());
        kill(-command, SIGCONT);
    }
    return true;
}

static bool is_throttling(const struct init *init, int signo)
{
    const struct lodging *lodging = init->task->lodging;
    return init->meter.throttled || (lodging && lodging->throttled && signo == SIGSTOP);
}

static void note_event(struct init *init, const struct tree_event *event)
{
    bool own = event->pid == init->command.pid && !init->ended_at;
    if (event->signal == SIGXFSZ && init->task->options.limits.file_bytes != UNLIMITED &&
        !init->task->options.manner.survives_file_size)
        init->ending.hit[LIMIT_FILE_SIZE] = true;
    if (event->kind == TREE_ENDED)
        meter_note_exit(&init->meter, &event->usage);
    if (event->kind == TREE_ENDED && own) {
        init->ended_at = clock_now();
        init->ending.status = event->status;
    } else if (event->kind == TREE_STOPPED && own && !is_throttling(init, event->signal)) {
        message_send(init->fds.channel, MESSAGE_STOPPED, event->signal, NULL, -1);
    }
}

/* Returns whether more events may be waiting. */
static bool reap(struct init *init)
{
    while (system_next_signal(init->signals))
        continue;
    struct tree_event event;
    for (int i = 0; i < EVENTS_PER_TURN; i++) {
        if (!tree_next(&init->tree, false, &event))
            return false;
        note_event(init, &event);
    }
    return true;
}

static bool is_evicted(struct init *init)
{
    const struct lodging *lodging = init->task->lodging;
    bool evicted = false;
    for (enum limit_id limit = 0; lodging && limit < LIMIT_COUNT; limit++)
        if (lodging->hit[limit])
            evicted = init->ending.hit[limit] = true;
    return evicted;
}

/* Applies the limits. Returns when to look again. */
static nanos enforce(struct init *init)
{
    const bool *hit = init->ending.hit;
    nanos timeout = init->task->options.limits.timeout;
    nanos deadline = timeout == UNLIMITED ? NEVER : command_started(&init->command) + timeout;
    if (clock_now() >= deadline) {
        if (init->kill_at == NEVER && !init->ended_at) {
            init->ending.hit[LIMIT_TIMEOUT] = true;
            begin_ending(init, SIGTERM);
        }
        deadline = NEVER;
    }
    if (!meter_check(&init->meter, init->command.birth->cpu, init->ending.hit) ||
        hit[LIMIT_FILE_SIZE] || is_evicted(init))
        begin_ending(init, SIGKILL);
    return smaller(smaller(deadline, init->meter.next_check), init->kill_at);
}

/* A shell does not wait for a process substitution, so after `exec > >(tee log)` the command exits
 * while tee still has output to write. Processes that are busy get a moment to finish. Not under
 * cpu_time, where that could change the verdict, nor in a session, which leaves them running. */
static bool is_finishing(const struct init *init)
{
    const struct task_options *options = &init->task->options;
    return !init->task->lodging && options->limits.cpu_time == UNLIMITED &&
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
                               {.fd = init->fds.well, .events = POLLIN}};
        if (!system_poll(fds, COUNT(fds), busy ? 0 : clock_until(next)) ||
            (fds[1].revents && !obey(init)))
            return;
        if (fds[2].revents && !well_serve(init->fds.well))
            io_close(&init->fds.well);
        if (busy || fds[0].revents)
            busy = reap(init);
        if (init->ended_at && (init->tree.empty || (init->kill_at == NEVER && !is_finishing(init))))
            return;
    }
}

/* In a session, a command that ends by itself and within its limits may leave processes running. */
static bool may_leave_tree(struct init *init)
{
    bool may = init->task->lodging && init->ended_at && init->kill_at == NEVER && !is_evicted(init);
    for (enum limit_id limit = 0; may && limit <= LIMIT_FILE_SIZE; limit++)
        may = !init->ending.hit[limit];
    return may;
}

/* If init merely exited, the kernel would kill the tree, but its CPU time would be lost. */
static void clear(struct init *init)
{
    nanos killed_at = clock_now();
    bool ended = init->ended_at != 0;
    meter_last_look(&init->meter, init->ending.hit);
    if (may_leave_tree(init)) {
        /* Init's exit hangs up on the terminal's foreground. */
        passed_set_foreground(&init->passing, getpid());
        return;
    }
    for (struct tree_event event; !init->tree.empty;) {
        meter_kill_group(&init->meter);
        tree_signal(&init->tree, SIGKILL);
        for (bool wait = true; tree_next(&init->tree, wait, &event); wait = false)
            note_event(init, &event);
    }
    if (!ended)
        init->ended_at = killed_at;
}

/* A supervisor that has artifacts to read removes it afterwards. It checks that it is gone. */
static void remove_private_tmp(const struct init *init, bool ran)
{
    if (init->made_tmp && !(ran && init->task->options.artifacts && has_supervisor(init)))
        path_remove_tree(AT_FDCWD, init->task->private_tmp);
}

static bool check_birth(const struct init *init, struct error *error)
{
    const struct birth *birth = init->command.birth;
    *error = birth->error;
    return error->count == 0 &&
           (birth->exec_at || !WIFEXITED(init->ending.status) ||
            fail(error, "the command's process ended before it could run the command"));
}

static bool report(struct init *init)
{
    const struct birth *birth = init->command.birth;
    struct message last = {.kind = MESSAGE_ENDED, .ending = init->ending};
    nanos began = command_started(&init->command);
    last.ending.exec_errno = birth->exec_errno;
    last.ending.exists = birth->exists;
    last.ending.traced = init->tree.traced;
    last.ending.dismissed = init->task->lodging && init->task->lodging->dismissed;
    last.ending.wall = larger(init->ended_at - began, 0);
    last.ending.started_at = clock_read(CLOCK_REALTIME) - (clock_now() - began);
    last.ending.hit[LIMIT_TIMEOUT] |=
        last.ending.wall > init->task->options.limits.timeout && init->kill_at == NEVER;
    meter_total(&init->meter, birth->cpu, &last.ending);
    snprintf(last.text, sizeof last.text, "%s", init->meter.blinded ? init->meter.blinded : "");
    passed_finish(&init->passing);
    return io_send(init->fds.channel, &last, sizeof last, NULL, 0);
}

_Noreturn void init_run(struct task *task, struct init_fds fds)
{
    if (task->keep)
        task->keep(task, &fds);
    struct init init = {.task = task, .fds = fds, .kill_at = NEVER};
    struct error error = {0};
    bool started = start(&init, &error);
    if (started) {
        passed_release(&init.passing);
        watch(&init);
    }
    if (init.command.pid > 0)
        clear(&init);
    if (task->lodging)
        task->lodging->settled = true;
    remove_private_tmp(&init, started && init.command.birth->exec_at);
    if (!started || !check_birth(&init, &error))
        init_fail(fds.channel, init.command.obstacle, &error);
    _exit(report(&init) ? 0 : EXIT_SBX_FAILED);
}
