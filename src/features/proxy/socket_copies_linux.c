/* The supervisor's descriptors of the command's sockets; see socket_notify_internal.h. */
#include "features/proxy/socket_notify_internal.h"

#include "base/io.h"
#include "sandbox/process_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_COPIES = 4096,
    SPARE_DESCRIPTORS = 128,
    FIRST_SWEEP_COUNT = 64
};

#define FIRST_SWEEP_INTERVAL (10 * MILLISECOND)
#define LAST_SWEEP_INTERVAL (250 * MILLISECOND)

static void interrupt(int signo)
{
    (void)signo;
}

/* The command shares the socket's flags and options. By clearing O_NONBLOCK or setting SO_LINGER at
 * the right moment it could make connect(2) or close(2) block here, so a timer interrupts them. */
static bool create_timer(struct socket_copies *copies)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGRTMIN);
    copies->has_timer =
        sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = interrupt}, NULL) == 0 &&
        sigprocmask(SIG_UNBLOCK, &one, NULL) == 0 &&
        timer_create(CLOCK_MONOTONIC, &event, &copies->timer) == 0;
    return copies->has_timer;
}

static void set_timer(const struct socket_copies *copies, bool running)
{
    struct timespec period = {.tv_nsec = running ? 10 * MILLISECOND : 0};
    /* This cannot fail, since the timer and the period are valid. */
    (void)timer_settime(copies->timer, 0, &(struct itimerspec){period, period}, NULL);
}

/* Called for the first socket, so that a command which makes none is not slowed down, and init does
 * not inherit the higher RLIMIT_NOFILE. */
static bool set_up(struct socket_copies *copies)
{
    if ((!copies->has_timer && !create_timer(copies)) ||
        (copies->epoll < 0 && (copies->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0) ||
        getrlimit(RLIMIT_NOFILE, &copies->old_files) < 0)
        return false;
    struct rlimit files = copies->old_files;
    const rlim_t wanted = MAX_COPIES + SPARE_DESCRIPTORS;
    if (files.rlim_cur < wanted)
        files.rlim_cur = files.rlim_max < wanted ? files.rlim_max : wanted;
    if (setrlimit(RLIMIT_NOFILE, &files) < 0)
        return false;
    copies->limit = files.rlim_cur >= wanted ? MAX_COPIES : files.rlim_cur / 2;
    return true;
}

struct socket_copy *copies_create(struct socket_copies *copies, int family, int flags)
{
    static const char loopback[] = "lo";
    struct stat status;
    if (copies->limit == 0 && !set_up(copies))
        return NULL;
    if (copies->all.count >= FIRST_SWEEP_COUNT + copies->sweep_count ||
        copies->all.count >= copies->limit)
        copies_sweep(copies);
    if (copies->all.count >= copies->limit) {
        errno = ENFILE;
        return NULL;
    }
    /* Only CAP_NET_RAW can undo SO_BINDTODEVICE. So whatever address the socket comes to have, such
     * as the wildcard after listen(2) without bind(2), no other machine can reach it. */
    AUTO_CLOSE int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | flags, IPPROTO_TCP);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, loopback, sizeof loopback) < 0 ||
        fstat(fd, &status) < 0)
        return NULL;
    vec_push(copies->arena, &copies->all,
             (struct socket_copy){.fd = io_take(&fd), .family = family, .inode = status.st_ino});
    return &copies->all.items[copies->all.count - 1];
}

/* Returns 0 if the descriptor is no socket. Unlike stat(2), readlink(2) never waits for the file
 * system that a descriptor is on. */
static ino_t socket_inode(int directory, const char *path)
{
    static const char prefix[] = "socket:[";
    char link[sizeof prefix + 24] = "";
    return readlinkat(directory, path, link, sizeof link - 1) > 0 && text_starts(link, prefix)
               ? strtoull(link + strlen(prefix), NULL, 10)
               : 0;
}

static ino_t descriptor_inode(pid_t thread, int number)
{
    char path[sizeof "/proc/-2147483648/fd/-2147483648"];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", thread, number);
    return socket_inode(AT_FDCWD, path);
}

static struct socket_copy *record_descriptor(struct socket_copies *copies, ino_t inode,
                                             pid_t thread, int number)
{
    for (size_t i = copies->all.count; inode && i-- > 0;) {
        struct socket_copy *copy = &copies->all.items[i];
        if (copy->inode == inode) {
            copy->pid = thread;
            copy->number = number;
            return copy;
        }
    }
    return NULL;
}

struct socket_copy *copies_find(struct socket_copies *copies, pid_t thread, int number)
{
    errno = 0;
    return record_descriptor(copies, descriptor_inode(thread, number), thread, number);
}

bool copies_set_connecting(struct socket_copies *copies, struct socket_copy *copy, bool connecting)
{
    struct epoll_event event = {EPOLLOUT, {.u64 = copy->inode}};
    if (copy->connecting != connecting &&
        epoll_ctl(copies->epoll, connecting ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, copy->fd, &event) < 0)
        return false;
    copy->connecting = connecting;
    return true;
}

void copies_drop(struct socket_copies *copies, struct socket_copy *copy)
{
    copies_set_connecting(copies, copy, false);
    set_timer(copies, true);
    io_close(&copy->fd);
    set_timer(copies, false);
    *copy = copies->all.items[--copies->all.count];
}

static void search_processes(struct socket_copies *copies)
{
    AUTO_ARENA struct arena arena = {0};
    pids processes = {0};
    /* A process that cannot be read cannot use its sockets either, since copies_find fails. */
    process_tree_list(&(struct process_tree){.options = copies->options}, &arena, &processes);
    vec_each (pid, &processes) {
        AUTO_CLOSEDIR DIR *fds = opendir(text_format(&arena, "/proc/%d/fd", *pid));
        for (const struct dirent *entry; fds && (entry = io_next_entry(fds));)
            record_descriptor(copies, socket_inode(dirfd(fds), entry->d_name), *pid,
                              (int)strtol(entry->d_name, NULL, 10));
    }
}

static bool has_unlocated_socket(const struct socket_copies *copies)
{
    vec_each (copy, &copies->all)
        if (copy->pid == 0)
            return true;
    return false;
}

/* The kernel does not tell when one of several descriptors is closed, so this looks in /proc. A
 * mistake here can only make a later call on the socket fail. */
void copies_sweep(struct socket_copies *copies)
{
    vec_each (copy, &copies->all)
        if (!copy->has_waiter && descriptor_inode(copy->pid, copy->number) != copy->inode)
            copy->pid = 0;
    /* One search misses a socket that moves meanwhile, as by fork(2) and close(2). */
    for (int search = 0; search < 2 && has_unlocated_socket(copies); search++)
        search_processes(copies);
    bool holds_ports = false;
    for (size_t i = copies->all.count; i-- > 0;)
        if (copies->all.items[i].pid == 0)
            copies_drop(copies, &copies->all.items[i]);
        else
            holds_ports |= copies->all.items[i].has_port;
    copies->sweep_count = 2 * copies->all.count;
    copies->sweep_interval = smaller(2 * copies->sweep_interval, LAST_SWEEP_INTERVAL);
    copies->sweep_time = holds_ports ? clock_now() + copies->sweep_interval : NEVER;
}

void copies_note_port(struct socket_copies *copies, struct socket_copy *copy)
{
    copy->has_port = true;
    copies->sweep_interval = FIRST_SWEEP_INTERVAL;
    copies->sweep_time = smaller(copies->sweep_time, clock_now() + FIRST_SWEEP_INTERVAL);
}

socklen_t copies_address(int family, const struct endpoint *address, union socket_address *raw)
{
    if (family == AF_INET)
        return endpoint_to_socket(address, raw);
    raw->v6 = (struct sockaddr_in6){
        .sin6_family = AF_INET6, .sin6_port = htons(address->port), .sin6_addr = address->address};
    return sizeof raw->v6;
}

int copies_connect(struct socket_copies *copies, const struct socket_copy *copy,
                   const struct endpoint *peer)
{
    union socket_address raw;
    socklen_t length = copies_address(copy->family, peer, &raw);
    int flags = fcntl(copy->fd, F_GETFL);
    bool blocking = !(flags & O_NONBLOCK);
    if (flags < 0 || (blocking && fcntl(copy->fd, F_SETFL, flags | O_NONBLOCK) < 0))
        return errno;
    set_timer(copies, true);
    int code = connect(copy->fd, &raw.any, length) == 0 ? 0 : errno;
    /* On the loopback the handshake is usually over by now, and a second call gives its result. */
    if (code == EINPROGRESS)
        code = connect(copy->fd, &raw.any, length) == 0 ? 0
               : errno == EALREADY                      ? EINPROGRESS
                                                        : errno;
    set_timer(copies, false);
    if (blocking && fcntl(copy->fd, F_SETFL, flags) < 0)
        return errno;
    return code == EINTR ? EINPROGRESS : code;
}

void copies_close(struct socket_copies *copies)
{
    while (copies->all.count > 0)
        copies_drop(copies, copies->all.items);
    io_close(&copies->epoll);
    if (copies->has_timer)
        timer_delete(copies->timer);
    /* Lowering a soft limit cannot fail. */
    if (copies->limit > 0)
        (void)setrlimit(RLIMIT_NOFILE, &copies->old_files);
}
