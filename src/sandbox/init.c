/* Init; see init.h. It trusts the spec and the supervisor, and nothing from the command. */
#include "sandbox/init.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path_directories.h"
#include "sandbox/command.h"
#include "sandbox/confine.h"
#include "sandbox/shared_directories.h"

#include <string.h>
#include <unistd.h>

#define FINISHING_INTERVAL (5 * MILLISECOND)

struct init {
    struct init_loop loop;
    const struct spec *spec;
    struct command_slot *slot;
    struct fd_map fd_map;
    struct command command;
    bool made_tmp;

    nanos kill_at;  /* the end of the grace period; NEVER until terminate is called */
    nanos ended_at; /* 0 while the command lives */
    struct exit_info exit_info;
    struct exit_info *before_leftovers; /* see let_leftovers_finish; NULL if there were none */
};

_Noreturn void init_fail(int channel, enum fallback_reason reason, const struct error *error)
{
    message_send(channel, MESSAGE_FAILED, reason, error->text, -1);
    _exit(EXIT_SBX_FAILED);
}

static bool make_private_tmp(struct init *init, struct error *error)
{
    AUTO_UMASK mode_t mask = path_own_umask();
    const char *path = init->spec->private_tmp;
    init->made_tmp = *path && mkdir(path, S_IRWXU) == 0;
    return !*path || init->made_tmp || fail_errno(error, "cannot make %s", path);
}

static bool has_supervisor(const struct init *init)
{
    struct pollfd channel = {.fd = init->loop.fds.channel};
    return system_poll(&channel, 1, 0) && !(channel.revents & POLLHUP);
}

static bool start(struct init *init, struct error *error)
{
    const struct spec *spec = init->spec;
    struct init_loop *loop = &init->loop;
    return init_loop_open(loop, spec, -1, error) &&
           fd_map_open(&loop->arena, spec, &init->fd_map, error) && make_private_tmp(init, error) &&
           init_share_directories(loop, spec, &init->kill_at, error) &&
           /* If the supervisor died during set-up, the command must not start. */
           (has_supervisor(init) || fail(error, "the supervisor has gone")) &&
           command_start(spec, &init->fd_map, loop->fds, &loop->tree, &init->command, error) &&
           confine_init(&spec->options, false, error) &&
           (message_send(loop->fds.channel, MESSAGE_STARTED, init->command.pid, NULL,
                         init->fd_map.master) ||
            fail_errno(error, "cannot reach the supervisor"));
}

/* Signals every process, and sets the time at which the survivors are killed. */
static void terminate(struct init *init, int signo)
{
    nanos grace = signo == SIGKILL ? 0 : init->spec->options.limits.grace;
    if (grace > 0 && init->kill_at == NEVER) {
        process_tree_signal(&init->loop.tree, signo);
        process_tree_signal(&init->loop.tree, SIGCONT);
    }
    init->kill_at = smaller(init->kill_at, grace == UNLIMITED ? NEVER - 1 : clock_now() + grace);
}

static void on_message(void *context, const struct message *message, int fd)
{
    struct init *init = context;
    pid_t command = init->command.pid;
    (void)fd;
    if (message->kind == MESSAGE_END) {
        terminate(init, (int)message->value);
    } else if (init->ended_at) {
        return; /* the command's PID may have been reused */
    } else if (message->kind == MESSAGE_SIGNAL) {
        kill(command, (int)message->value);
    } else if (message->kind == MESSAGE_SIGNAL_GROUP) {
        kill(-command, (int)message->value);
    } else if (message->kind == MESSAGE_RESUME) {
        fd_map_set_foreground(&init->fd_map, message->value ? command : getpid());
        kill(-command, SIGCONT);
    }
}

static void on_process(void *context, const struct process_event *event)
{
    struct init *init = context;
    const struct spec_options *options = &init->spec->options;
    bool is_command = event->pid == init->command.pid && !init->ended_at;
    bool throttled = init->loop.watchdog.throttled ||
                     (init->slot && init->slot->throttled && event->signal == SIGSTOP);
    if (event->signal == SIGXFSZ && options->limits.file_bytes != UNLIMITED &&
        !options->compat.survives_file_size)
        init->exit_info.hit[LIMIT_FILE_SIZE] = true;
    if (event->kind == PROCESS_EXITING && !init->ended_at && init->kill_at > clock_now())
        watchdog_sample_exit(&init->loop.watchdog, is_command, init->exit_info.hit);
    if (event->kind == PROCESS_ENDED)
        watchdog_note_exit(&init->loop.watchdog, &event->usage);
    if (event->kind == PROCESS_ENDED && is_command) {
        init->ended_at = clock_now();
        init->exit_info.status = event->status;
    } else if (event->kind == PROCESS_STOPPED && is_command && !throttled) {
        message_send(init->loop.fds.channel, MESSAGE_STOPPED, event->signal, NULL, -1);
    }
}

/* Copies the limits for which the session's PID 1 wants this command ended, if there are any. */
static bool is_evicted(struct init *init)
{
    bool evicted = false;
    for (enum limit_id limit = 0; init->slot && limit < LIMIT_COUNT; limit++)
        if (init->slot->hit[limit])
            evicted = init->exit_info.hit[limit] = true;
    if (evicted)
        init->exit_info.peak_bytes = init->slot->used_bytes;
    return evicted;
}

static nanos deadline_of(const struct init *init)
{
    nanos timeout = init->spec->options.limits.timeout;
    return timeout == UNLIMITED ? NEVER : command_started(&init->command) + timeout;
}

/* Applies the limits. Returns when to do so again. */
static nanos enforce(struct init *init)
{
    bool *hit = init->exit_info.hit;
    nanos deadline = deadline_of(init);
    if (clock_now() >= deadline) {
        if (init->kill_at == NEVER && !init->ended_at) {
            hit[LIMIT_TIMEOUT] = true;
            terminate(init, SIGTERM);
        }
        deadline = NEVER;
    }
    if (!watchdog_check(&init->loop.watchdog, init->command.exec_status->cpu, hit) ||
        hit[LIMIT_MEMORY] || hit[LIMIT_FILE_SIZE] || init->loop.watchdog.sample_error ||
        is_evicted(init))
        terminate(init, SIGKILL);
    return smaller(smaller(deadline, init->loop.watchdog.next_check), init->kill_at);
}

/* Returns when the command has ended. After terminate, it returns when every process has ended or
 * the grace period is over. */
static void watch(struct init *init)
{
    do {
        nanos next = enforce(init);
        if (init->ended_at)
            next = smaller(next, clock_now() + FINISHING_INTERVAL);
        if (clock_now() >= init->kill_at || !init_loop_turn(&init->loop, next))
            return;
    } while (!init->ended_at || (!init->loop.tree.empty && init->kill_at != NEVER));
}

static bool ended_within_limits(struct init *init)
{
    bool within = init->ended_at && init->kill_at == NEVER && !is_evicted(init);
    for (enum limit_id limit = 0; within && limit <= LIMIT_FILE_SIZE; limit++)
        within = !init->exit_info.hit[limit];
    return within;
}

/* A shell does not wait for a process substitution, so after `exec > >(tee log)` the command exits
 * while tee still has output to write. Busy processes therefore get a moment to finish, except
 * under cpu_time. A limit cuts that short, but no longer affects the verdict or the peak. */
static void let_leftovers_finish(struct init *init)
{
    struct init_loop *loop = &init->loop;
    const struct limits *limits = &init->spec->options.limits;
    nanos until = smaller(init->ended_at + smaller(limits->grace, SECOND), deadline_of(init));
    bool hit[LIMIT_COUNT] = {0};
    if (loop->tree.empty || limits->cpu_time != UNLIMITED || loop->watchdog.sample_error)
        return;
    struct exit_info *before = arena_alloc(&loop->arena, 1, sizeof *before);
    *before = init->exit_info;
    watchdog_total(&loop->watchdog, 0, before);
    while (clock_now() < until && init->kill_at == NEVER && process_tree_is_busy(&loop->tree)) {
        nanos next = smaller(clock_now() + FINISHING_INTERVAL, until);
        init->before_leftovers = before;
        if (!watchdog_check(&loop->watchdog, 0, hit) ||
            !init_loop_turn(loop, smaller(next, loop->watchdog.next_check)))
            break;
    }
    watchdog_last_sample(&loop->watchdog, hit); /* their CPU time counts */
    loop->watchdog.sample_error = NULL;
}

/* The kernel would kill the processes when PID 1 exits, but their CPU time would not be counted. */
static void kill_remaining(struct init *init)
{
    struct init_loop *loop = &init->loop;
    nanos killed_at = clock_now();
    bool ended = init->ended_at != 0;
    watchdog_last_sample(&loop->watchdog, init->exit_info.hit);
    if (ended_within_limits(init) && !init->slot) {
        let_leftovers_finish(init);
    } else if (ended_within_limits(init)) {
        /* A session keeps them. Init's exit sends SIGHUP to the foreground process group. */
        fd_map_set_foreground(&init->fd_map, getpid());
        return;
    }
    for (struct process_event event; !loop->tree.empty;) {
        watchdog_kill_cgroup(&loop->watchdog);
        process_tree_signal(&loop->tree, SIGKILL);
        for (bool wait = true; process_tree_next_event(&loop->tree, wait, &event); wait = false)
            on_process(init, &event);
    }
    if (!ended)
        init->ended_at = killed_at;
}

/* A supervisor that has artifacts to read removes the directory afterwards. In either case it
 * checks that the directory is gone. */
static void remove_private_tmp(const struct init *init, bool ran)
{
    bool has_files = init->spec->options.artifacts || init->spec->options.shares_workdir;
    if (init->made_tmp && !(ran && has_files && has_supervisor(init)))
        path_remove_tree(AT_FDCWD, init->spec->private_tmp);
}

static bool report(struct init *init)
{
    const struct exec_status *exec = init->command.exec_status;
    const char *sample_error = init->loop.watchdog.sample_error;
    struct message last = {.kind = MESSAGE_ENDED, .exit_info = init->exit_info};
    struct exit_info *info = &last.exit_info;
    nanos began = command_started(&init->command);
    info->exec_errno = exec->exec_errno;
    info->exists = exec->exists;
    info->traced = init->loop.tree.traced;
    info->killed_by_owner = init->slot && init->slot->killed_by_owner;
    info->wall = larger(init->ended_at - began, 0);
    info->started_at = clock_read(CLOCK_REALTIME) - (clock_now() - began);
    watchdog_total(&init->loop.watchdog, exec->cpu, info);
    if (init->before_leftovers) {
        memcpy(info->hit, init->before_leftovers->hit, sizeof info->hit);
        info->peak_bytes = init->before_leftovers->peak_bytes;
        info->largest_bytes = init->before_leftovers->largest_bytes;
    }
    info->hit[LIMIT_TIMEOUT] |=
        info->wall > init->spec->options.limits.timeout && init->kill_at == NEVER;
    snprintf(last.text, sizeof last.text, "%s", sample_error ? sample_error : "");
    fd_map_finish(&init->fd_map);
    return io_send(init->loop.fds.channel, &last, sizeof last, NULL, 0);
}

_Noreturn void init_run(const struct spec *spec, struct init_fds fds, struct command_slot *slot)
{
    struct init init = {
        .loop = {.fds = fds, .context = &init, .on_process = on_process, .on_message = on_message},
        .spec = spec,
        .slot = slot,
        .kill_at = NEVER};
    struct error error = {0};
    bool started = start(&init, &error);
    if (started) {
        fd_map_release(&init.fd_map);
        watch(&init);
    }
    if (init.command.pid > 0)
        kill_remaining(&init);
    if (slot)
        slot->settled = true;
    remove_private_tmp(&init, started && init.command.exec_status->exec_at);
    if (!started || !command_check_setup(spec, &init.command, init.exit_info.status, &error))
        init_fail(fds.channel, init.command.fallback_reason, &error);
    bool reported = report(&init);
    /* A session's client cannot reach the directory by name, and hangs up once it has read it. */
    if (slot && init.made_tmp && system_poll(&(struct pollfd){.fd = fds.channel}, 1, NEVER))
        remove_private_tmp(&init, false);
    /* A batch worker reuses its network namespace only once this socket is closed. Exiting would
     * close it too, but much later. */
    io_close(&fds.channel);
    _exit(reported ? 0 : EXIT_SBX_FAILED);
}
