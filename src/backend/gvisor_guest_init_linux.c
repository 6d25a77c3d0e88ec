/* The guest init; see gvisor.h. It is PID 1 on gVisor's kernel. It starts the command as any init
 * does, delivers signals, relays the terminal and reports how the command ended. It trusts the host
 * init, and nothing from the command. */
#include "backend/gvisor.h"

#include "base/caps_and_id_maps.h"
#include "base/io.h"
#include "base/os_compat.h"
#include "sandbox/command.h"
#include "sandbox/confine.h"
#include "sandbox/resource_usage.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

/* For the command's exec, and for processes that outlive it. */
#define POLL_INTERVAL (5 * MILLISECOND)
#define QUIET_TIME (10 * POLL_INTERVAL)

struct guest {
    struct arena arena;
    struct spec spec;
    int host;    /* the socket */
    int errors;  /* the pipe */
    int signals; /* a signalfd for SIGCHLD */
    int host_terminal;
    int lowest_fd; /* that is above every one of the command's */
    struct fd_map fd_map;
    VEC(struct mapped_fd) files; /* the seekable ones; `number` is the spec's entry */
    struct guest_terminal terminal;
    struct process_tree tree;
    struct command command;
    struct arena stopped_arena;
    pids stopped; /* by the last SIGTSTP from outside */
    bool throttled;
    bool executing;
    bool ending; /* every process has been signalled */
    nanos exited_at;
    nanos active_at; /* when a process last had an event, or was seen busy */
    struct guest_exit exit;
    struct error error;
};

static int move_up(const struct guest *guest, int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, guest->lowest_fd);
}

static bool receive_fd(struct guest *guest, const struct guest_message *message, int fd)
{
    struct fd_mapping *mappings = guest->spec.fds.items;
    if (message->kind == GUEST_TERMINAL)
        return (guest->host_terminal = move_up(guest, fd)) >= 0;
    struct fd_mapping *mapping = &mappings[message->number];
    mapping->reopen = false; /* the host init has done that */
    mapping->fd = move_up(guest, message->kind == GUEST_FD ? fd : mappings[message->value].fd);
    if (message->kind == GUEST_FD && message->value >= 0 &&
        lseek(mapping->fd, message->value, SEEK_SET) >= 0)
        vec_push(&guest->arena, &guest->files,
                 (struct mapped_fd){message->number, move_up(guest, fd), -1});
    return mapping->fd >= 0;
}

static bool receive_command(struct guest *guest)
{
    if (!spec_receive(&guest->arena, STDIN_FILENO, &guest->spec, NULL, 0))
        return false;
    vec_each (mapping, &guest->spec.fds)
        guest->lowest_fd = (int)larger(guest->lowest_fd, mapping->number + 1);
    guest->host = move_up(guest, STDIN_FILENO);
    guest->errors = move_up(guest, STDERR_FILENO);
    for (struct guest_message message;;) {
        AUTO_CLOSE int fd = -1;
        if (!io_receive(guest->host, &message, sizeof message, &fd, 1))
            return false;
        if (message.kind == GUEST_PREPARE) {
            umask((mode_t)message.value);
            return guest->errors >= 0;
        }
        if (!receive_fd(guest, &message, fd))
            return false;
    }
}

/* Rootless runsc shows the caller's files as root's. A user namespace gives them, and the command,
 * the spec's ids. */
static bool take_identity(const struct spec_options *options)
{
    return unshare(CLONE_NEWUSER) == 0 && userns_map_ids(1, options->uid, 0, options->gid, 0);
}

static bool prepare(struct guest *guest)
{
    struct error *error = &guest->error;
    sigset_t all;
    sigset_t child;
    sigfillset(&all);
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    if (!receive_command(guest))
        return fail_errno(error, "cannot pass the command to gVisor");
    if (!take_identity(&guest->spec.options))
        return fail_errno(error, "cannot give the command its ids inside gVisor");
    if ((setsid() < 0 && getsid(0) != getpid()) ||
        !fd_map_open(&guest->arena, &guest->spec, &guest->fd_map, error) ||
        !process_tree_open(&guest->arena, &guest->spec, &guest->tree, error))
        return fail(error, "cannot prepare the command inside gVisor");
    if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 ||
        (guest->signals = system_watch_signals(&child)) < 0 ||
        !gvisor_load_workarounds(&guest->spec.options, &guest->tree.on_seccomp))
        return fail_errno(error, "cannot set up init inside gVisor");
    guest->spec.options.trace_forks =
        guest->tree.on_seccomp || guest->spec.options.limits.processes != UNLIMITED;
    return !guest->spec.options.has_terminal ||
           gvisor_terminal_open(&guest->terminal, guest->host_terminal,
                                io_take(&guest->fd_map.master), guest->fd_map.terminal) ||
           fail_errno(error, "cannot relay the terminal");
}

static bool tell_host(const struct guest *guest, enum guest_message_kind kind, int number,
                      int64_t value)
{
    return gvisor_send(guest->host,
                       (struct guest_message){(int32_t)kind, number, value, guest->exit}, -1);
}

static void on_outside_signal(struct guest *guest, int signo)
{
    if (signo != SIGINT)
        process_tree_signal(&guest->tree, signo == SIGTSTP ? SIGSTOP : SIGCONT);
    if (signo == SIGTSTP) {
        arena_release(&guest->stopped_arena);
        guest->stopped = (pids){0};
        process_tree_list(&guest->tree, &guest->stopped_arena, &guest->stopped);
    } else if (signo == SIGINT && !guest->exited_at) {
        struct process_tree newer = guest->tree;
        newer.excluded = guest->stopped;
        if (process_tree_excludes(&newer, guest->command.pid))
            kill(guest->command.pid, SIGINT);
        process_tree_signal(&newer, SIGINT);
    }
}

static void on_message(struct guest *guest, const struct guest_message *message)
{
    pid_t command = guest->command.pid;
    int signo = (int)message->value;
    if (message->kind == GUEST_RESIZE) {
        struct winsize window = {(unsigned short)message->number, (unsigned short)message->value, 0,
                                 0};
        gvisor_terminal_resize(&guest->terminal, window);
    } else if (message->kind == GUEST_THROTTLE) {
        guest->throttled = message->value;
        process_tree_signal(&guest->tree, guest->throttled ? SIGSTOP : SIGCONT);
    } else if (message->kind == GUEST_CONTROL) {
        on_outside_signal(guest, signo);
    } else if (message->number == MESSAGE_END) {
        guest->ending = true;
        process_tree_signal(&guest->tree, signo);
        process_tree_signal(&guest->tree, SIGCONT);
    } else if (guest->exited_at) {
        return; /* the command's PID may have been reused */
    } else if (message->number == MESSAGE_SIGNAL) {
        kill(command, signo);
    } else if (message->number == MESSAGE_SIGNAL_GROUP) {
        kill(-command, signo);
    } else if (message->number == MESSAGE_RESUME) {
        fd_map_set_foreground(&guest->fd_map, message->value ? command : getpid());
        kill(-command, SIGCONT);
    }
}

static bool start(struct guest *guest)
{
    struct guest_message message = {.kind = GUEST_RELAYED};
    bool ready = tell_host(guest, GUEST_READY, 0, 0);
    while (ready && message.kind != GUEST_START)
        ready = io_receive(guest->host, &message, sizeof message, NULL, 0);
    if (!ready ||
        !command_start(&guest->spec, &guest->fd_map, (struct init_fds){-1, -1, -1, .scratch = -1},
                       &guest->tree, &guest->command, &guest->error) ||
        !confine_init(&guest->spec.options, false, &guest->error))
        return false;
    fd_map_release(&guest->fd_map);
    return true;
}

static void report_exec(struct guest *guest)
{
    nanos exec_at = guest->command.exec_status->exec_at;
    if (exec_at && !guest->executing)
        guest->executing = tell_host(guest, GUEST_EXECUTING, 0, exec_at - guest->command.forked_at);
}

static bool report_exit(struct guest *guest, int status)
{
    const struct exec_status *exec = guest->command.exec_status;
    int64_t most = (int64_t)guest->tree.max_tracees;
    guest->exited_at = clock_now();
    report_exec(guest);
    guest->exit.status = status;
    guest->exit.exec_errno = exec->exec_errno;
    guest->exit.exists = exec->exists;
    guest->exit.hit_processes = most >= larger(guest->spec.options.limits.processes, 2);
    guest->exit.wall = guest->exited_at - command_started(&guest->command);
    return command_check_setup(&guest->spec, &guest->command, status, &guest->error) &&
           tell_host(guest, GUEST_EXITED, 0, 0);
}

static bool on_process(struct guest *guest, const struct process_event *event)
{
    const struct spec_options *options = &guest->spec.options;
    struct guest_exit *exit = &guest->exit;
    bool is_command = event->pid == guest->command.pid && !guest->exited_at;
    guest->active_at = clock_now();
    if (event->signal == SIGXFSZ && options->limits.file_bytes != UNLIMITED &&
        !options->compat.survives_file_size) {
        exit->hit_file_size = true;
        process_tree_signal(&guest->tree, SIGKILL);
    }
    if (event->kind == PROCESS_STOPPED && is_command && !guest->throttled)
        return tell_host(guest, GUEST_STOPPED, 0, event->signal);
    if (event->kind != PROCESS_ENDED)
        return true;
    exit->largest_bytes = larger(exit->largest_bytes, event->usage.ru_maxrss * RU_MAXRSS_UNIT);
    exit->user += clock_from_timeval(event->usage.ru_utime);
    exit->system += clock_from_timeval(event->usage.ru_stime);
    return !is_command || report_exit(guest, event->status);
}

/* After the command's exit, busy processes get a moment to finish, as in sandbox/init.c. One sample
 * is not enough here: a tracee that waits for init seems idle, and gVisor counts no context
 * switches. */
static bool is_over(struct guest *guest)
{
    const struct limits *limits = &guest->spec.options.limits;
    if (!guest->exited_at || guest->tree.empty || guest->ending)
        return guest->exited_at && guest->tree.empty;
    nanos now = clock_now();
    if (limits->cpu_time != UNLIMITED || now - guest->exited_at >= smaller(limits->grace, SECOND))
        return true;
    if (process_tree_is_busy(&guest->tree))
        guest->active_at = now;
    return now - guest->active_at >= QUIET_TIME;
}

static bool watch(struct guest *guest)
{
    for (bool more = false; !is_over(guest);) {
        struct guest_message message;
        struct process_event event;
        struct pollfd fds[4] = {{guest->signals, POLLIN, 0}, {guest->host, POLLIN, 0}};
        nanos wait = smaller(gvisor_terminal_wants(&guest->terminal, fds + 2),
                             guest->exited_at || !guest->executing ? POLL_INTERVAL : NEVER);
        if (!system_poll(fds, COUNT(fds), more ? 0 : wait))
            return false;
        report_exec(guest);
        if (fds[0].revents)
            system_next_signal(guest->signals);
        if ((more = process_tree_next_event(&guest->tree, false, &event)) &&
            !on_process(guest, &event))
            return false;
        if (fds[1].revents && !io_receive(guest->host, &message, sizeof message, NULL, 0))
            return false;
        if (fds[1].revents)
            on_message(guest, &message);
        gvisor_terminal_step(&guest->terminal, fds + 2, &guest->tree);
    }
    return true;
}

static bool finish(struct guest *guest)
{
    process_tree_signal(&guest->tree, SIGKILL);
    gvisor_terminal_flush(&guest->terminal);
    vec_each (file, &guest->files)
        tell_host(guest, GUEST_OFFSET, file->number, lseek(file->fd, 0, SEEK_CUR));
    return tell_host(guest, GUEST_DONE, 0, 0);
}

_Noreturn void backend_guest_init(void)
{
    struct guest guest = {.host = STDIN_FILENO,
                          .errors = STDERR_FILENO,
                          .lowest_fd = STDERR_FILENO + 1,
                          .terminal = {.keys.from = -1, .screen.from = -1}};
    if (getpid() != 1)
        _exit(EXIT_SBX_FAILED);
    if (!prepare(&guest) || !start(&guest) || !watch(&guest) || !finish(&guest)) {
        io_write_all(guest.errors, guest.error.text, guest.error.length);
        tell_host(&guest, GUEST_FAILED, 0, 0);
    }
    /* The host init measures gVisor's processes while they live, and then kills them. */
    for (char ignored = 0; read(guest.host, &ignored, 1) > 0;)
        continue;
    _exit(0);
}
