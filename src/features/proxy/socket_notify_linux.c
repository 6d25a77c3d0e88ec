/* Carries out a command's socket(2), bind(2), listen(2) and connect(2); see socket_notify.h. Runs
 * in the supervisor, and trusts nothing from the command.
 *
 * The command can change its memory and its descriptors while a call waits. So an address is read
 * once, and the call is made here, with that address, on the supervisor's own descriptor. A call on
 * any other socket is left to the kernel, which is safe whichever socket it finds by then: Landlock
 * refuses bind and connect on TCP, and a socket that listens is tied to the loopback interface. */
#include "base/io.h"
#include "features/features.h"
#include "features/proxy/dns_message.h"
#include "features/proxy/socket_notify_internal.h"
#include "policy/network_decision.h"
#include "seccomp/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    /* The results of handling a call, besides 0 and an errno. */
    ANSWERED_ELSEWHERE = -1,
    LEFT_TO_KERNEL = -2,

    MAX_LISTED_PORTS = 100,
    FIRST_PRUNE_COUNT = 256
};

struct socket_notifier {
    struct supervisor *supervisor; /* NULL if the run does not use this feature */
    int listener;
    struct socket_copies copies;
    struct client_handover handover;
    VEC(uint64_t) servers; /* the cookies of the command's sockets that have listened */
    size_t prune_count;
    VEC(struct refusal) refusals;
    bool failure_reported;
};

/* Tells the user, once, why a call was refused, because the command sees only EPERM. */
static int report_failure(struct socket_notifier *notifier, const char *what)
{
    int cause = errno;
    struct supervisor *s = notifier->supervisor;
    if (!notifier->failure_reported)
        supervisor_notify(s, text_format(s->arena,
                                         "refused a socket call, since sbx cannot %s: %s; see "
                                         "sbx-backends(7) for what the landlock back end needs",
                                         what, strerror(cause)));
    notifier->failure_reported = true;
    return EPERM;
}

static int on_socket(struct socket_notifier *notifier, const struct seccomp_notif *call)
{
    int family = (int)call->data.args[0];
    int type = (int)call->data.args[1];
    int protocol = (int)call->data.args[2];
    if (family == AF_UNIX)
        return LEFT_TO_KERNEL;
    if ((family != AF_INET && family != AF_INET6) ||
        (type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) != SOCK_STREAM)
        return EINVAL;
    if (protocol != 0 && protocol != IPPROTO_TCP)
        return EPROTONOSUPPORT;
    struct socket_copy *copy = copies_create(&notifier->copies, family, type & SOCK_NONBLOCK);
    if (!copy)
        return errno;
    struct seccomp_notif_addfd add = {.id = call->id,
                                      .flags = SECCOMP_ADDFD_FLAG_SEND,
                                      .srcfd = (uint32_t)copy->fd,
                                      .newfd_flags = type & SOCK_CLOEXEC ? O_CLOEXEC : 0};
    copy->pid = (pid_t)call->pid;
    copy->number = ioctl(notifier->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &add);
    if (copy->number >= 0)
        return ANSWERED_ELSEWHERE;
    int cause = errno;
    copies_drop(&notifier->copies, copy);
    return cause;
}

/* Returns 0 or an errno. Unlike process_vm_readv(2), /proc/PID/mem does not wait for a page that a
 * userfaultfd holds back. */
static int read_address(struct socket_notifier *notifier, const struct seccomp_notif *call,
                        int family, struct endpoint *address)
{
    union socket_address raw = {0};
    char path[sizeof "/proc/4294967295/mem"];
    size_t needed =
        family == AF_INET ? sizeof raw.v4 : offsetof(struct sockaddr_in6, sin6_scope_id);
    uint32_t given = (uint32_t)call->data.args[2];
    if (given < needed || given > sizeof(struct sockaddr_storage))
        return EINVAL;
    snprintf(path, sizeof path, "/proc/%u/mem", call->pid);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    int cause = errno;
    /* If the caller still waits, its id has not been given to another process. */
    if (ioctl(notifier->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0)
        return ESRCH;
    errno = cause;
    if (memory < 0)
        return report_failure(notifier, "read the command's memory");
    if (pread(memory, &raw, needed, (off_t)call->data.args[1]) != (ssize_t)needed)
        return EFAULT;
    if (raw.any.sa_family != family)
        return EAFNOSUPPORT;
    *address = tcp_endpoint(&raw);
    return 0;
}

static bool is_wildcard(const struct endpoint *address)
{
    return text_equal(address->host, "0.0.0.0") || text_equal(address->host, "::");
}

static bool is_own(const struct socket_notifier *notifier, const struct tcp_listener *listener)
{
    vec_each (cookie, &notifier->servers)
        if (*cookie == listener->cookie)
            return true;
    return false;
}

struct servers {
    bool own;     /* a socket of the command listens */
    bool on_host; /* a socket of another process listens */
};

/* Finds whose listening sockets could receive a connection to `address`. A wildcard address matches
 * every listener on its port. */
static bool find_servers(const struct socket_notifier *notifier, const struct endpoint *address,
                         struct servers *servers)
{
    AUTO_ARENA struct arena arena = {0};
    tcp_listeners found = {0};
    *servers = (struct servers){0};
    if (address->port == 0)
        return true;
    if (!sock_diag_listeners(&arena, address->port, &found))
        return false;
    vec_each (listener, &found)
        if (is_wildcard(address) || tcp_listener_covers(listener, &address->address))
            *(is_own(notifier, listener) ? &servers->own : &servers->on_host) = true;
    return true;
}

/* The supervisor may have CAP_NET_BIND_SERVICE, which the command lacks. */
static bool is_privileged(uint16_t port)
{
    char first[16];
    if (port == 0)
        return false;
    if (!io_read_small(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", first,
                       sizeof first))
        return port < IPPORT_RESERVED;
    return port < strtol(first, NULL, 10);
}

static int on_bind(struct socket_notifier *notifier, const struct seccomp_notif *call,
                   struct socket_copy *copy)
{
    struct endpoint address;
    struct servers servers;
    union socket_address raw;
    int code = read_address(notifier, call, copy->family, &address);
    if (code != 0)
        return code;
    if (!endpoint_is_loopback(&address) && !is_wildcard(&address))
        return EADDRNOTAVAIL;
    if (is_privileged(address.port))
        return EACCES;
    /* With SO_REUSEPORT, the kernel would let the command share a host server's clients. */
    if (!find_servers(notifier, &address, &servers))
        return report_failure(notifier, "list the listening sockets");
    if (servers.on_host)
        return EADDRINUSE;
    socklen_t length = copies_address(copy->family, &address, &raw);
    if (bind(copy->fd, &raw.any, length) < 0) {
        if (errno != EADDRINUSE)
            return errno;
        /* The port may be held only by the copy of a socket that the command has closed. */
        copies_sweep(&notifier->copies);
        copy = copies_find(&notifier->copies, (pid_t)call->pid, (int)call->data.args[0]);
        if (!copy)
            return EBADF;
        if (bind(copy->fd, &raw.any, length) < 0)
            return errno;
    }
    copies_note_port(&notifier->copies, copy);
    return 0;
}

static void forget_closed_servers(struct socket_notifier *notifier)
{
    AUTO_ARENA struct arena arena = {0};
    tcp_listeners found = {0};
    size_t kept = 0;
    if (!sock_diag_listeners(&arena, 0, &found))
        return;
    vec_each (cookie, &notifier->servers) {
        bool listens = false;
        vec_each (listener, &found)
            listens |= listener->cookie == *cookie;
        if (listens)
            notifier->servers.items[kept++] = *cookie;
    }
    notifier->servers.count = kept;
    notifier->prune_count = 2 * kept;
}

static int on_listen(struct socket_notifier *notifier, const struct seccomp_notif *call,
                     struct socket_copy *copy)
{
    uint64_t cookie = 0;
    if (getsockopt(copy->fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof cookie}) < 0 ||
        listen(copy->fd, (int)call->data.args[1]) < 0)
        return errno;
    if (notifier->servers.count >= FIRST_PRUNE_COUNT + notifier->prune_count)
        forget_closed_servers(notifier);
    vec_push(notifier->supervisor->arena, &notifier->servers, cookie);
    copies_drop(&notifier->copies, copy);
    return 0;
}

static void record_refusal(struct socket_notifier *notifier, const struct endpoint *target)
{
    AUTO_ARENA struct arena scratch = {0};
    struct supervisor *s = notifier->supervisor;
    const char *name = endpoint_text(&scratch, target, 0);
    vec_each (refusal, &notifier->refusals)
        if (text_equal(refusal->target, name)) {
            refusal->count++;
            return;
        }
    if (notifier->refusals.count == MAX_LISTED_PORTS)
        return;
    const char *allow = text_format(s->arena, "allow_port = %u", target->port);
    vec_push(
        s->arena, &notifier->refusals,
        (struct refusal){
            .kind = "network", .target = text_copy(s->arena, name), .allow = allow, .count = 1});
    supervisor_notify(s,
                      text_format(s->arena, "blocked %s, a server of the host; to allow it, add %s",
                                  name, allow));
}

/* Returns 0 or an errno: the one that a network namespace would give. */
static int choose_route(struct socket_notifier *notifier, const struct endpoint *target,
                        bool *to_gateway)
{
    const struct network_plan *plan = &notifier->supervisor->plan->gateway;
    struct servers servers;
    *to_gateway = !endpoint_is_loopback(target);
    if (*to_gateway)
        return plan->proxy ? 0 : ENETUNREACH;
    *to_gateway = plan->proxy &&
                  ((target->port == plan->proxy_port && text_equal(target->host, "127.0.0.1")) ||
                   (access_names_endpoint(plan, target) && !access_is_allowed_port(plan, target)));
    if (*to_gateway || access_is_allowed_port(plan, target))
        return 0;
    if (!find_servers(notifier, target, &servers))
        return report_failure(notifier, "list the listening sockets");
    *to_gateway = plan->proxy && target->port == DNS_PORT && !servers.own;
    if (*to_gateway || (servers.own && !servers.on_host))
        return 0;
    if (servers.on_host)
        record_refusal(notifier, target);
    return ECONNREFUSED;
}

/* The server's backlog is full, so the kernel will send the SYN again. */
static int await_connection(struct socket_notifier *notifier, const struct seccomp_notif *call,
                            struct socket_copy *copy, int code)
{
    struct timeval timeout = {0};
    int flags = fcntl(copy->fd, F_GETFL);
    if (flags < 0 || !copies_set_connecting(&notifier->copies, copy, true) ||
        getsockopt(copy->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, &(socklen_t){sizeof timeout}) < 0)
        return errno;
    copies_note_port(&notifier->copies, copy);
    if (flags & O_NONBLOCK)
        return code;
    if (copy->has_waiter)
        notify_reply(notifier->listener, copy->waiter, EALREADY);
    copy->has_waiter = true;
    copy->waiter = call->id;
    timeout.tv_sec = smaller(timeout.tv_sec, INT32_MAX);
    copy->deadline = timerisset(&timeout) ? clock_now() + clock_from_timeval(timeout) : NEVER;
    return ANSWERED_ELSEWHERE;
}

static int on_connect(struct socket_notifier *notifier, const struct seccomp_notif *call,
                      struct socket_copy *copy)
{
    struct endpoint target;
    bool to_gateway = false;
    if (copy->connecting)
        return await_connection(notifier, call, copy, EALREADY);
    int code = read_address(notifier, call, copy->family, &target);
    if (code != 0)
        return code;
    if (is_wildcard(&target))
        target = endpoint_loopback(endpoint_family(&target), target.port);
    if ((code = choose_route(notifier, &target, &to_gateway)) != 0)
        return code;

    struct endpoint peer =
        to_gateway ? endpoint_loopback(AF_INET, notifier->handover.port) : target;
    /* This fails on a socket that is bound already. If that matters, so does connect(2). */
    if (to_gateway && copy->family == AF_INET6)
        (void)setsockopt(copy->fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    code = copies_connect(&notifier->copies, copy, &peer);
    if (code != 0 && code != EINPROGRESS)
        return code;
    if (to_gateway && !handover_expect(&notifier->handover, copy->fd, &target))
        return errno;
    if (code == EINPROGRESS)
        return await_connection(notifier, call, copy, code);
    copies_drop(&notifier->copies, copy);
    return 0;
}

/* For a descriptor without a copy. Whether it is a TCP socket decides only the error. */
static int on_other_socket(struct socket_notifier *notifier, const struct seccomp_notif *call)
{
    AUTO_ARENA struct arena arena = {0};
    char protocol[16] = "";
    if (errno == EACCES && notifier->copies.all.count > 0)
        report_failure(notifier, "see the descriptors of a process that is not dumpable");
    if (call->data.nr == SYS_listen)
        return LEFT_TO_KERNEL;
    const char *path = text_format(&arena, "/proc/%u/fd/%d", call->pid, (int)call->data.args[0]);
    if (getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
        text_starts(protocol, "TCP"))
        return call->data.nr == SYS_connect ? EISCONN : EINVAL;
    return notifier->supervisor->spec->options.handled_rights & RIGHT_TCP ? LEFT_TO_KERNEL : EACCES;
}

static int carry_out(struct socket_notifier *notifier, const struct seccomp_notif *call)
{
    if (call->data.nr == SYS_socket)
        return on_socket(notifier, call);
    struct socket_copy *copy =
        copies_find(&notifier->copies, (pid_t)call->pid, (int)call->data.args[0]);
    if (!copy)
        return on_other_socket(notifier, call);
    if (call->data.nr == SYS_bind)
        return on_bind(notifier, call, copy);
    return call->data.nr == SYS_listen ? on_listen(notifier, call, copy)
                                       : on_connect(notifier, call, copy);
}

/* A nonblocking caller reads a failure from SO_ERROR itself, and may then connect again. */
static void finish_connecting(struct socket_notifier *notifier, struct socket_copy *copy)
{
    int code = 0;
    bool connected = poll(&(struct pollfd){.fd = copy->fd}, 1, 0) == 0; /* no POLLERR or POLLHUP */
    uint64_t waiter = copy->waiter;
    bool has_waiter = copy->has_waiter;
    copy->has_waiter = false;
    if (has_waiter && !connected &&
        getsockopt(copy->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code}) < 0)
        code = errno;
    if (connected || !copies_set_connecting(&notifier->copies, copy, false))
        copies_drop(&notifier->copies, copy);
    if (has_waiter)
        notify_reply(notifier->listener, waiter, code);
}

static void collect_connections(struct socket_notifier *notifier)
{
    struct epoll_event events[64];
    int count = epoll_wait(notifier->copies.epoll, events, COUNT(events), 0);
    for (int i = 0; i < count; i++)
        vec_each (copy, &notifier->copies.all)
            if (copy->inode == events[i].data.u64) {
                finish_connecting(notifier, copy);
                break;
            }
}

static bool answer(void *state, int listener, const struct seccomp_notif *call)
{
    struct socket_notifier *notifier = state;
    notifier->listener = listener;
    int code = carry_out(notifier, call);
    if (code >= 0)
        notify_reply(listener, call->id, code);
    return code != LEFT_TO_KERNEL;
}

static bool prepare(void *state, struct supervisor *s)
{
    static const uint32_t calls[] = {SYS_socket, SYS_bind, SYS_listen, SYS_connect};
    struct socket_notifier *notifier = state;
    call_numbers watched = {0};
    if (!s->plan || !(s->plan->guards & GUARD_TCP_ONLY))
        return true;
    *notifier = (struct socket_notifier){
        .supervisor = s,
        .copies = {.arena = s->arena,
                   .options = &s->spec->options,
                   .epoll = -1,
                   .sweep_time = NEVER},
        .handover = {.arena = s->arena, .listener = -1, .channel = -1, .gateway_end = -1}};
    for (size_t i = 0; i < COUNT(calls); i++)
        vec_push(s->arena, &watched, calls[i]);
    notify_subscribe(s,
                     (struct notify_subscriber){
                         .name = "network", .state = state, .watched = watched, .answer = answer});
    return !s->plan->gateway.proxy || handover_open(&notifier->handover, &s->outcome->error);
}

int socket_notify_take_channel(struct supervisor *s)
{
    vec_each (feature, &s->active) {
        struct socket_notifier *notifier = feature->state;
        if (feature->hooks == &feature_socket_notify && notifier->supervisor)
            return io_take(&notifier->handover.gateway_end);
    }
    return -1;
}

static size_t wait_for(void *state, struct pollfd *fds, nanos *until)
{
    const struct socket_notifier *notifier = state;
    if (!notifier->supervisor)
        return 0;
    fds[0] = (struct pollfd){.fd = notifier->copies.epoll, .events = POLLIN};
    fds[1] = handover_wants(&notifier->handover, until);
    *until = smaller(*until, notifier->copies.sweep_time);
    return 2;
}

/* Ends each blocking connect(2) whose SO_SNDTIMEO has passed or whose caller has gone. It runs with
 * each sweep, and sweeps are scheduled for as long as a socket is connecting. */
static void end_waits(struct socket_notifier *notifier)
{
    nanos now = clock_now();
    vec_each (copy, &notifier->copies.all) {
        if (!copy->has_waiter)
            continue;
        if (now >= copy->deadline)
            notify_reply(notifier->listener, copy->waiter, EINPROGRESS);
        copy->has_waiter =
            now < copy->deadline &&
            ioctl(notifier->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &copy->waiter) == 0;
    }
}

static void on_event(void *state, struct supervisor *s, const struct pollfd *fds)
{
    struct socket_notifier *notifier = state;
    (void)s;
    if (!notifier->supervisor)
        return;
    if (fds[0].revents)
        collect_connections(notifier);
    if (fds[1].revents)
        handover_pass(&notifier->handover);
    if (clock_now() >= notifier->copies.sweep_time) {
        end_waits(notifier);
        copies_sweep(&notifier->copies);
    }
}

static void finish(void *state, struct supervisor *s)
{
    struct socket_notifier *notifier = state;
    if (!notifier->supervisor)
        return;
    copies_close(&notifier->copies);
    handover_pass(&notifier->handover); /* what the command sent last is still delivered */
    handover_close(&notifier->handover);
    vec_each (refusal, &notifier->refusals)
        vec_push(s->arena, &s->outcome->refusals, *refusal);
    s->outcome->lists_refusals |= notifier->refusals.count > 0;
}

const struct feature feature_socket_notify = {sizeof(struct socket_notifier), .prepare = prepare,
                                              .poll = wait_for, .event = on_event,
                                              .finish = finish};
