/* The host init; see gvisor.h. It is PID 1 of the native sandbox, and enforces the limits on time
 * and memory with the host's own figures. It trusts the guest init only for how the command ended.
 */
#include "backend/gvisor.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "sandbox/command.h"
#include "sandbox/confine.h"
#include "sandbox/shared_directories.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The most that the command's set-up inside gVisor may take without being charged. */
#define SETUP_ALLOWANCE SECOND
#define THROTTLE_SLACK (50 * MILLISECOND)

enum {
    STALL_SECONDS = 5, /* for which half a message may be pending */
    ERROR_BYTES = 600
};

struct host {
    struct init_loop loop;
    struct spec spec;
    const struct gvisor_specs *specs;
    struct fd_map fd_map;
    VEC(int) flags; /* of each descriptor in `fd_map`, before gVisor changed them */
    struct command runsc;
    int runsc_status;
    int guest;   /* the socket */
    int errors;  /* the pipe */
    int signals; /* a signalfd for those that the guest init acts on */

    nanos started_at; /* 0 until the command starts */
    nanos kill_at;    /* the end of the grace period; NEVER until terminate is called */
    nanos setup_cpu;  /* what gVisor had used by then */
    int64_t setup_bytes;
    bool executing;      /* set-up has been taken off both times */
    nanos throttled_cpu; /* when the guest init was last told to stop the processes, or 0 */
    bool exited;
    bool over;
    struct guest_exit exit;
    struct exit_info exit_info;
    struct error error;
};

bool gvisor_send(int socket, struct guest_message message, int fd)
{
    return io_send(socket, &message, sizeof message, &fd, fd >= 0);
}

/* A failure is ignored: if gVisor has died, the next read of the socket gives EOF. */
static void tell_guest(const struct host *host, enum guest_message_kind kind, int number,
                       int64_t value, int fd)
{
    gvisor_send(host->guest, (struct guest_message){(int32_t)kind, number, value, {0}}, fd);
}

static void terminate(struct host *host, int signo)
{
    nanos grace = signo == SIGKILL || !host->started_at ? 0 : host->spec.options.limits.grace;
    if (grace > 0 && host->kill_at == NEVER)
        tell_guest(host, GUEST_RELAYED, MESSAGE_END, signo, -1);
    host->kill_at = smaller(host->kill_at, grace == UNLIMITED ? NEVER - 1 : clock_now() + grace);
}

static void on_message(void *context, const struct message *message, int fd)
{
    struct host *host = context;
    (void)fd;
    if (message->kind == MESSAGE_END)
        terminate(host, (int)message->value);
    else
        tell_guest(host, GUEST_RELAYED, (int)message->kind, message->value, -1);
}

static void on_process(void *context, const struct process_event *event)
{
    struct host *host = context;
    if (event->kind == PROCESS_ENDED && event->pid == host->runsc.pid)
        host->runsc_status = event->status;
}

static bool start_runsc(struct host *host)
{
    struct init_loop *loop = &host->loop;
    int channel[2];
    int errors[2];
    if (!io_channel(channel) || !io_pipe(errors) || !io_set_nonblocking(errors[0]))
        return fail_errno(&host->error, "cannot make a channel to gVisor");
    AUTO_CLOSE int guest_end = channel[1];
    AUTO_CLOSE int errors_end = errors[1];
    host->guest = channel[0];
    host->errors = errors[0];
    struct mapped_fd streams[] = {{STDIN_FILENO, guest_end, -1},
                                  {STDOUT_FILENO, errors_end, -1},
                                  {STDERR_FILENO, errors_end, -1}};
    struct fd_map fd_map = {{streams, COUNT(streams), COUNT(streams)}, -1, -1};
    return command_start(&host->specs->runsc, &fd_map, loop->fds, &loop->tree, &host->runsc,
                         &host->error) &&
           confine_init(&host->spec.options, false, &host->error);
}

/* The host's terminal only carries bytes. The command's modes are on gVisor's own terminal. */
static bool send_terminal(struct host *host)
{
    struct termios raw = host->spec.options.modes;
    cfmakeraw(&raw);
    if (tcsetattr(host->fd_map.terminal, TCSANOW, &raw) < 0)
        return fail_errno(&host->error, "cannot make a terminal for the command");
    tell_guest(host, GUEST_TERMINAL, 0, 0, host->fd_map.terminal);
    return true;
}

/* gVisor keeps an offset of its own for each descriptor that it is given. */
static bool send_fd(struct host *host, int index)
{
    const struct mapped_fd *fds = host->fd_map.fds.items;
    int fd = fds[index].fd;
    int first = 0;
    vec_push(&host->loop.arena, &host->flags, fcntl(fd, F_GETFL));
    if (host->spec.fds.items[index].fd == FD_TERMINAL)
        return true;
    for (; first < index; first++) {
        long order = syscall(SYS_kcmp, 1, 1, KCMP_FILE, fds[first].fd, fd);
        if (order < 0)
            return fail_errno(&host->error,
                              "cannot compare the command's descriptors with kcmp(2)");
        if (order == 0)
            break;
    }
    if (first < index)
        tell_guest(host, GUEST_SAME_FD, index, first, -1);
    else
        tell_guest(host, GUEST_FD, index, lseek(fd, 0, SEEK_CUR), fd);
    return true;
}

static bool send_command(struct host *host)
{
    const struct timeval stall = {.tv_sec = STALL_SECONDS};
    const int forwarded[] = {SIGWINCH, SIGTSTP, SIGCONT, SIGINT};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(forwarded); i++)
        sigaddset(&set, forwarded[i]);
    if ((host->signals = system_watch_signals(&set)) < 0)
        return fail_errno(&host->error, "cannot watch signals");
    spec_send(host->guest, &host->specs->command, NULL, 0);
    for (size_t i = 0; i < host->fd_map.fds.count; i++)
        if (!send_fd(host, (int)i))
            return false;
    if (host->spec.options.has_terminal && !send_terminal(host))
        return false;
    tell_guest(host, GUEST_PREPARE, 0, umask(0), -1);
    return (setsockopt(host->guest, SOL_SOCKET, SO_RCVTIMEO, &stall, sizeof stall) == 0 &&
            setsockopt(host->guest, SOL_SOCKET, SO_SNDTIMEO, &stall, sizeof stall) == 0) ||
           fail_errno(&host->error, "cannot set up the channel to gVisor");
}

/* What gVisor has used so far is added to the limits, and later taken off the figures. */
static bool start_command(struct host *host)
{
    struct init_loop *loop = &host->loop;
    struct limits *limits = &host->spec.options.limits;
    struct usage usage = {0};
    if (!usage_of_memory(&loop->tree, true, &usage) || !usage_of_cpu(&loop->tree, &host->setup_cpu))
        return fail_errno(&host->error, "cannot measure gVisor");
    host->setup_bytes = usage.private_bytes + usage.shared_bytes;
    if (limits->memory_bytes < UNLIMITED - host->setup_bytes)
        limits->memory_bytes += host->setup_bytes;
    message_step(loop->fds.channel, &host->spec, "gVisor ready");
    if (!message_send(loop->fds.channel, MESSAGE_STARTED, 0, NULL, host->fd_map.master))
        return fail_errno(&host->error, "cannot reach the supervisor");
    /* A pipe must end when the command closes it. Any other descriptor is restored at the end. */
    io_close(&host->fd_map.master);
    for (size_t i = 0; i < host->fd_map.fds.count; i++) {
        struct stat status;
        int *fd = &host->fd_map.fds.items[i].fd;
        if (fstat(*fd, &status) == 0 && S_ISFIFO(status.st_mode) &&
            host->spec.fds.items[i].fd != host->specs->command.fds.items[i].fd)
            io_close(fd);
    }
    loop->watchdog.caller_throttles = true;
    loop->watchdog.quota_cpu = host->setup_cpu;
    host->started_at = loop->watchdog.quota_at = clock_now();
    tell_guest(host, GUEST_START, 0, 0, -1);
    return true;
}

static void discount_setup(struct host *host, nanos reported)
{
    nanos setup =
        larger(smaller(smaller(reported, SETUP_ALLOWANCE), clock_now() - host->started_at), 0);
    nanos cpu = 0;
    host->executing = true;
    host->started_at += setup;
    if (host->spec.options.limits.cpu_time != UNLIMITED)
        host->loop.watchdog.next_cpu = 0;
    if (usage_of_cpu(&host->loop.tree, &cpu))
        host->setup_cpu = smaller(host->setup_cpu + setup, cpu);
}

static void stop_measuring(struct host *host)
{
    struct watchdog *watchdog = &host->loop.watchdog;
    struct exit_info *info = &host->exit_info;
    nanos cpu = 0;
    info->wall = clock_now() - host->started_at;
    info->started_at = clock_read(CLOCK_REALTIME) - info->wall;
    if (!usage_of_cpu(&host->loop.tree, &cpu))
        watchdog->sample_error = "the command's CPU time could not be read";
    watchdog->cpu = larger(watchdog->cpu, cpu);
    watchdog->cpu_final = true;
    /* A command that is about to be killed will not report its peak. */
    struct usage usage;
    if (!host->exited && host->setup_bytes && usage_of_memory(&host->loop.tree, true, &usage))
        info->peak_bytes = usage.private_bytes + usage.shared_bytes;
    watchdog_total(watchdog, host->setup_cpu, info);
}

static void read_guest(struct host *host)
{
    struct guest_message message;
    if (!io_receive(host->guest, &message, sizeof message, NULL, 0)) {
        host->over = true;
        return;
    }
    if (message.kind == GUEST_READY && !host->started_at) {
        host->over = !start_command(host);
    } else if (message.kind == GUEST_EXECUTING && host->started_at && !host->executing) {
        discount_setup(host, message.value);
    } else if (message.kind == GUEST_FAILED) {
        char text[ERROR_BYTES] = "";
        bool said = read(host->errors, text, sizeof text - 1) > 0;
        error_add(&host->error, false, "%s",
                  said ? text_trim(&host->loop.arena, text) : "sbx failed inside gVisor");
        host->over = true;
    } else if (message.kind == GUEST_STOPPED && message.value >= SIGSTOP &&
               message.value <= SIGTTOU) {
        message_send(host->loop.fds.channel, MESSAGE_STOPPED, message.value, NULL, -1);
    } else if (message.kind == GUEST_EXITED && host->started_at) {
        host->exited = true;
        host->exit = message.exit;
    } else if (message.kind == GUEST_OFFSET && (size_t)message.number < host->fd_map.fds.count) {
        lseek(host->fd_map.fds.items[message.number].fd, message.value, SEEK_SET);
    } else {
        host->over = true;
    }
}

static void forward_signals(const struct host *host)
{
    struct winsize window;
    for (int signo; (signo = system_next_signal(host->signals));)
        if (signo != SIGWINCH)
            tell_guest(host, GUEST_CONTROL, 0, signo, -1);
        else if (ioctl(host->fd_map.terminal, TIOCGWINSZ, &window) == 0)
            tell_guest(host, GUEST_RESIZE, window.ws_row, window.ws_col, -1);
}

/* A stopped process can be continued by a timer, so the request is repeated if CPU time grows. */
static void throttle(struct host *host)
{
    const struct watchdog *watchdog = &host->loop.watchdog;
    if (watchdog->throttled ? watchdog->cpu < host->throttled_cpu + THROTTLE_SLACK
                            : !host->throttled_cpu)
        return;
    host->throttled_cpu = watchdog->throttled ? watchdog->cpu : 0;
    tell_guest(host, GUEST_THROTTLE, 0, watchdog->throttled, -1);
}

/* Applies the limits. Returns when to do so again. */
static nanos enforce(struct host *host)
{
    struct watchdog *watchdog = &host->loop.watchdog;
    bool *hit = host->exit_info.hit;
    nanos timeout = host->spec.options.limits.timeout;
    if (!host->started_at)
        return host->kill_at;
    nanos allowance = host->executing ? 0 : SETUP_ALLOWANCE;
    nanos deadline = timeout == UNLIMITED ? NEVER : host->started_at + allowance + timeout;
    if (clock_now() >= deadline) {
        hit[LIMIT_TIMEOUT] |= host->kill_at == NEVER && !host->exited;
        terminate(host, SIGTERM);
        deadline = NEVER;
    }
    if (!watchdog_check(watchdog, host->setup_cpu + allowance, hit) || watchdog->sample_error)
        terminate(host, SIGKILL);
    throttle(host);
    return smaller(smaller(deadline, watchdog->next_check), host->kill_at);
}

static void watch(struct host *host)
{
    struct init_loop *loop = &host->loop;
    while (!host->over) {
        nanos next = enforce(host);
        struct pollfd fds[] = {{host->guest, POLLIN, 0},
                               {host->signals, POLLIN, 0},
                               {loop->signals, POLLIN, 0},
                               {loop->fds.socket_broker, POLLIN, 0},
                               {loop->fds.channel, POLLIN, 0}};
        if (clock_now() >= host->kill_at)
            return;
        if (!init_loop_poll(loop, fds, COUNT(fds), next) || !init_loop_turn(loop, 0)) {
            host->kill_at = clock_now();
            return;
        }
        if (fds[0].revents)
            read_guest(host);
        if (fds[1].revents)
            forward_signals(host);
    }
}

/* gVisor writes through to the host's files, and its state is in a tmpfs that goes with the
 * sandbox, so it needs no orderly shutdown. */
static void kill_gvisor(struct host *host)
{
    struct process_tree *tree = &host->loop.tree;
    for (struct process_event event; !tree->empty;) {
        process_tree_signal(tree, SIGKILL);
        if (process_tree_next_event(tree, true, &event))
            on_process(host, &event);
    }
    for (size_t i = 0; i < host->flags.count; i++)
        fcntl(host->fd_map.fds.items[i].fd, F_SETFL, host->flags.items[i]);
    fd_map_finish(&host->fd_map);
}

static void explain_failure(struct host *host)
{
    char text[ERROR_BYTES] = "";
    struct arena *arena = &host->loop.arena;
    int exec_errno = host->runsc.exec_status->exec_errno;
    if (!command_check_setup(&host->specs->runsc, &host->runsc, host->runsc_status, &host->error))
        return;
    strings lines =
        text_split(arena, read(host->errors, text, sizeof text - 1) > 0 ? text : "", "\n");
    const char *cause = exec_errno    ? strerror(exec_errno)
                        : lines.count ? lines.items[0]
                                      : "it gave no reason";
    if (host->started_at)
        error_add(&host->error, false, "runsc ended before the command did: %s", cause);
    else
        error_add(&host->error, false, "runsc cannot start gVisor (%s); " GVISOR_INSTALL, cause);
}

static bool report(struct host *host)
{
    const struct guest_exit *exit = &host->exit;
    const char *sample_error = host->loop.watchdog.sample_error;
    struct message last = {.kind = MESSAGE_ENDED, .exit_info = host->exit_info};
    struct exit_info *info = &last.exit_info;
    info->status = host->exited ? (int)(exit->status & 0xffff) : SIGKILL;
    info->exec_errno = (int)exit->exec_errno;
    info->exists = exit->exists != 0;
    info->hit[LIMIT_FILE_SIZE] = exit->hit_file_size != 0;
    info->hit[LIMIT_PROCESSES] = exit->hit_processes != 0;
    if (host->exited && !info->hit[LIMIT_TIMEOUT])
        info->wall = smaller(larger(exit->wall, 0), info->wall);

    /* To the host, gVisor's work for a system call is user time, so the split is gVisor's. */
    nanos cpu = info->user + info->system;
    if (exit->system > 0 && exit->user > 0)
        info->system = (nanos)((double)cpu / (1 + (double)exit->user / (double)exit->system));
    info->user = cpu - info->system;
    info->voluntary_switches = info->forced_switches = 0;

    /* A run can end between two samples. gVisor's figure includes mapped files. */
    int64_t limit = host->specs->runsc.options.limits.memory_bytes;
    info->largest_bytes = larger(exit->largest_bytes, 0);
    info->peak_bytes =
        larger(info->peak_bytes - host->setup_bytes, smaller(info->largest_bytes, limit));
    snprintf(last.text, sizeof last.text, "%s", sample_error ? sample_error : "");
    return io_send(host->loop.fds.channel, &last, sizeof last, NULL, 0);
}

void gvisor_host_init(const struct spec *spec, struct init_fds fds, void *specs)
{
    struct host host = {
        .loop = {.fds = fds, .context = &host, .on_process = on_process, .on_message = on_message},
        .spec = *spec,
        .specs = specs,
        .kill_at = NEVER};
    struct init_loop *loop = &host.loop;
    if (!init_loop_open(loop, &host.spec, -1, &host.error) ||
        !fd_map_open(&loop->arena, &host.spec, &host.fd_map, &host.error) ||
        !init_share_directories(loop, &host.spec, &host.kill_at, &host.error) ||
        !start_runsc(&host) || !send_command(&host))
        init_fail(fds.channel, FALLBACK_NONE, &host.error);
    watch(&host);
    bool ended_by_sbx = clock_now() >= host.kill_at;
    if (!host.started_at && ended_by_sbx) {
        /* The run was cancelled while gVisor was starting. */
        message_send(fds.channel, MESSAGE_STARTED, 0, NULL, -1);
        host.started_at = clock_now();
        usage_of_cpu(&loop->tree, &host.setup_cpu);
    }
    stop_measuring(&host);
    kill_gvisor(&host);
    if (!host.exited && !ended_by_sbx && host.error.count == 0)
        explain_failure(&host);
    if (host.error.count > 0)
        init_fail(fds.channel, FALLBACK_NONE, &host.error);
    _exit(report(&host) ? 0 : EXIT_SBX_FAILED);
}
